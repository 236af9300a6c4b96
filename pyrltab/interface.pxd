# pyrltab's C interface for Cython: `from pyrltab.interface cimport pyrltab_agent`. pyrltab.h explains it.

from libc.stdint cimport int32_t, int64_t


cdef extern from "pyrltab.h" nogil:
    const char* PYRLTAB_AGENT_CAPSULE
    const char* PYRLTAB_RESET_CAPSULE
    const char* PYRLTAB_STEP_CAPSULE
    const char* PYRLTAB_BOX_RESET_CAPSULE
    const char* PYRLTAB_BOX_STEP_CAPSULE
    const char* PYRLTAB_RULE_CAPSULE

    enum:
        PYRLTAB_INTERFACE_VERSION
        PYRLTAB_CONTINUE
        PYRLTAB_TERMINATED
        PYRLTAB_TRUNCATED
        PYRLTAB_BUSY
        PYRLTAB_BAD_STATE
        PYRLTAB_BAD_ACTION
        PYRLTAB_BAD_REWARD
        PYRLTAB_NO_LEGAL_ACTION
        PYRLTAB_CANNOT_TRUNCATE
        PYRLTAB_DIVERGED
        PYRLTAB_OUT_OF_MEMORY
        PYRLTAB_RULE_FAILED

    ctypedef int32_t (*pyrltab_reset)(double* memory, const double* random, int64_t* state) noexcept nogil
    ctypedef int32_t (*pyrltab_step)(
        double* memory, const double* random, int64_t action, int64_t* state, double* reward
    ) noexcept nogil

    ctypedef int32_t (*pyrltab_box_reset)(
        double* memory, const double* random, double* observation
    ) noexcept nogil
    ctypedef int32_t (*pyrltab_box_step)(
        double* memory, const double* random, int64_t action, double* observation, double* reward
    ) noexcept nogil

    ctypedef int32_t (*pyrltab_rule)(void* learner, const void* transition) noexcept nogil

    ctypedef struct pyrltab_learner:
        int64_t n_states
        int64_t n_actions
        int64_t capacity
        double gamma
        double alpha
        double* values
        const double* params
        double** tables
        double td_error

    ctypedef struct pyrltab_transition:
        int64_t state
        int64_t action
        double reward
        int64_t next_state
        int64_t next_action
        int32_t terminated
        int32_t truncated
        int32_t first
        double probability
        double ratio
        const double* random
        const double* next_probabilities

    ctypedef struct pyrltab_agent:
        int64_t version
        int64_t n_states
        int64_t n_actions
        void* self
        int64_t (*act)(void* self, int64_t state) noexcept nogil
        int32_t (*update)(
            void* self, int64_t state, int64_t action, double reward, int64_t next_state,
            int32_t terminated, int32_t truncated,
        ) noexcept nogil
        int32_t (*end_episode)(void* self) noexcept nogil
        int64_t n_dims
        int64_t (*box_act)(void* self, const double* observation) noexcept nogil
        int32_t (*box_update)(
            void* self, const double* observation, int64_t action, double reward,
            const double* next_observation, int32_t terminated, int32_t truncated,
        ) noexcept nogil
