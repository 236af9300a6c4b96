/* A slippery corridor of ten cells, and a loop that drives an agent along it, in C. */
#include <Python.h>

#include "pyrltab.h"

static int64_t moved(int64_t state, int64_t action) { return action == 1 ? state + 1 : state - (state > 0); }

static int32_t reset(double *memory, const double *random, int64_t *state) {
    *state = 0;
    return PYRLTAB_CONTINUE;
}

static int32_t step(double *memory, const double *random, int64_t action, int64_t *state, double *reward) {
    if (random[0] >= memory[0]) *state = moved(*state, action);
    *reward = -1.0;
    return *state == 9 ? PYRLTAB_TERMINATED : PYRLTAB_CONTINUE;
}

static int64_t walk(const pyrltab_agent *agent, long long steps) {
    for (int64_t state = 0; steps > 0; steps--) {
        int64_t action = agent->act(agent->self, state);
        if (action < 0) return action;
        int64_t next_state = moved(state, action);
        int32_t code = agent->update(agent->self, state, action, -1.0, next_state, next_state == 9, 0);
        if (code < 0) return code;
        state = next_state % 9;
    }
    return 0;
}

static PyObject *train(PyObject *module, PyObject *args) {
    PyObject *capsule;
    long long steps, code;
    if (!PyArg_ParseTuple(args, "OL", &capsule, &steps)) return NULL;
    const pyrltab_agent *agent = PyCapsule_GetPointer(capsule, PYRLTAB_AGENT_CAPSULE);
    if (agent == NULL) return NULL;
    if (agent->version != PYRLTAB_INTERFACE_VERSION)
        return PyErr_Format(PyExc_RuntimeError, "built for another version of pyrltab's interface");
    Py_BEGIN_ALLOW_THREADS
    code = walk(agent, steps);
    Py_END_ALLOW_THREADS
    return PyLong_FromLongLong(code);
}

static PyObject *functions(PyObject *module, PyObject *unused) {
    return Py_BuildValue("NN", PyCapsule_New((void *)reset, PYRLTAB_RESET_CAPSULE, NULL),
                         PyCapsule_New((void *)step, PYRLTAB_STEP_CAPSULE, NULL));
}

static PyMethodDef methods[] = {{"train", train, METH_VARARGS}, {"functions", functions, METH_NOARGS}, {NULL}};
static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "corridor_c", NULL, 0, methods, slots};

PyMODINIT_FUNC PyInit_corridor_c(void) { return PyModuleDef_Init(&definition); }
