/* pyrltab's C interface: environments and rules that it calls, and agents that you call. None needs the GIL. */
#ifndef PYRLTAB_H
#define PYRLTAB_H

#include <stdint.h>

/* Within a version, fields and codes are only ever added at the end. */
#define PYRLTAB_INTERFACE_VERSION 1

/* What an environment returns. Anything else, 0 included, is an error code and becomes an exception. */
enum { PYRLTAB_CONTINUE = 1, PYRLTAB_TERMINATED = 2, PYRLTAB_TRUNCATED = 3 };

/* `memory` belongs to one run, and `random` holds fresh uniform numbers in [0, 1).
   reset writes the first state. step finds the current state in *state, and writes the next one there. */
typedef int32_t (*pyrltab_reset)(double *memory, const double *random, int64_t *state);
typedef int32_t (*pyrltab_step)(double *memory, const double *random, int64_t action, int64_t *state,
                                double *reward);

/* The same for an environment whose observations are arrays of real numbers. */
typedef int32_t (*pyrltab_box_reset)(double *memory, const double *random, double *observation);
typedef int32_t (*pyrltab_box_step)(double *memory, const double *random, int64_t action, double *observation,
                                    double *reward);

/* The names of capsules that hold these functions. Cython gives the same ones to its `cdef api` functions. */
#define PYRLTAB_RESET_CAPSULE "int32_t (double *, double const *, int64_t *)"
#define PYRLTAB_STEP_CAPSULE "int32_t (double *, double const *, int64_t, int64_t *, double *)"
#define PYRLTAB_BOX_RESET_CAPSULE "int32_t (double *, double const *, double *)"
#define PYRLTAB_BOX_STEP_CAPSULE "int32_t (double *, double const *, int64_t, double *, double *)"

/* What an agent's functions return on failure. Up to PYRLTAB_CANNOT_TRUNCATE, the agent is as it was. */
enum {
    PYRLTAB_BUSY = -1,            /* another thread is using the agent */
    PYRLTAB_BAD_STATE = -2,       /* out of range, or not finite */
    PYRLTAB_BAD_ACTION = -3,      /* out of range, illegal, or impossible under `behavior` */
    PYRLTAB_BAD_REWARD = -4,      /* not finite */
    PYRLTAB_NO_LEGAL_ACTION = -5,
    PYRLTAB_CANNOT_TRUNCATE = -6, /* averaging Monte Carlo was given a truncated episode */
    PYRLTAB_DIVERGED = -7,
    PYRLTAB_OUT_OF_MEMORY = -8,   /* or the episode passed the limit on its length */
    PYRLTAB_RULE_FAILED = -9      /* a user's rule raised an exception, or returned an error */
};

/* A rule for rl.rule. Its arguments point at these two structs, and it returns PYRLTAB_CONTINUE. */
typedef int32_t (*pyrltab_rule)(void *learner, const void *transition);
#define PYRLTAB_RULE_CAPSULE "int32_t (void *, void const *)"

typedef struct pyrltab_learner {
    int64_t n_states;
    int64_t n_actions;
    int64_t capacity; /* the length of a "states" dimension in memory: n_states, unless the table grows */
    double gamma;
    double alpha;
    double *values;       /* q, row by row, or v */
    const double *params; /* these two are in the order in which they were declared */
    double **tables;
    double td_error; /* the rule may write it */
} pyrltab_learner;

typedef struct pyrltab_transition {
    int64_t state;
    int64_t action;
    double reward;
    int64_t next_state;
    int64_t next_action;
    int32_t terminated;
    int32_t truncated;
    int32_t first;
    double probability;
    double ratio;
    const double *random;
    const double *next_probabilities;
} pyrltab_transition;

#define PYRLTAB_AGENT_CAPSULE "pyrltab.agent"

/* Pass `self` as each function's first argument. Valid while the Python agent or its capsule is alive.
   Rules that keep whole episodes or a model take the GIL for a moment when their memory has to grow. */
typedef struct pyrltab_agent {
    int64_t version;
    int64_t n_states;
    int64_t n_actions;
    void *self;
    /* The action, or a negative code. */
    int64_t (*act)(void *self, int64_t state);
    /* 0, or a negative code. */
    int32_t (*update)(void *self, int64_t state, int64_t action, double reward, int64_t next_state,
                      int32_t terminated, int32_t truncated);
    int32_t (*end_episode)(void *self);
    /* For an agent whose observations hold n_dims real numbers. Its n_states is 0, and any other's n_dims is. */
    int64_t n_dims;
    int64_t (*box_act)(void *self, const double *observation);
    int32_t (*box_update)(void *self, const double *observation, int64_t action, double reward,
                          const double *next_observation, int32_t terminated, int32_t truncated);
} pyrltab_agent;

#endif
