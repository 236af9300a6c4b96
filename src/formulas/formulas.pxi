# Arithmetic that single runs and vector lanes share, which is why they agree bit for bit.
# It is compiled twice: scalar.pxd makes a `real` one double, and vector.pxd makes it one double to a lane.

include "bits.pxi"
include "elementary.pxi"
include "decay.pxi"
include "equations.pxi"
