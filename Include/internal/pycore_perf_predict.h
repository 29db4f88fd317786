// Hints for the eval loop's jumps, which win back what frame pointers and
// records cost. They change no behaviour. Included by pycore_perf.h only.
//
// A CPU predicts a conditional branch sooner, and remembers more of them, than
// jumps through a table. So an opcode first tests for those that usually
// follow it. The pairs are the common ones in Tools/tuning/programs.py; with
// rarer ones too, the loop is slower.

#ifndef Py_INTERNAL_PERF_PREDICT_H
#define Py_INTERNAL_PERF_PREDICT_H

// Keeps a branch a branch. With a conditional move, the next instruction could
// not be fetched until the condition is known.
#define _PyPerf_TAKEN(condition)  \
  ((condition) && __extension__({ \
 __asm__ volatile("");            \
 1;                               \
   }))

#if _PyPerf_HAS_MARKS && PY_MINOR_VERSION == 13

#  define _PyPerf_TRY(op)   \
    do {                    \
      if (opcode == (op)) { \
        goto TARGET_##op;   \
      }                     \
    } while (0)

// The compiler keeps one case of this in each opcode.
// clang-format off
#  define _PyPerf_PREDICT() \
    switch ((int)perf_opcode) { \
    /* Conditions */ \
    case COMPARE_OP: case COMPARE_OP_FLOAT: case COMPARE_OP_INT: \
    case COMPARE_OP_STR: case CONTAINS_OP: case CONTAINS_OP_DICT: \
    case CONTAINS_OP_SET: case IS_OP: case TO_BOOL: case TO_BOOL_ALWAYS_TRUE: \
    case TO_BOOL_BOOL: case TO_BOOL_INT: case TO_BOOL_LIST: \
    case TO_BOOL_NONE: case TO_BOOL_STR: \
        _PyPerf_TRY(POP_JUMP_IF_FALSE); _PyPerf_TRY(POP_JUMP_IF_TRUE); break; \
    case CALL_ISINSTANCE: \
        _PyPerf_TRY(TO_BOOL_BOOL); break; \
    /* The start of a statement, or of a call's arguments */ \
    case JUMP_FORWARD: case LOAD_ATTR_METHOD_LAZY_DICT: \
    case LOAD_GLOBAL_BUILTIN: case POP_JUMP_IF_FALSE: case POP_JUMP_IF_NONE: \
    case POP_JUMP_IF_NOT_NONE: case POP_JUMP_IF_TRUE: case STORE_ATTR: \
    case STORE_FAST: case STORE_FAST_STORE_FAST: \
        _PyPerf_TRY(LOAD_FAST); break; \
    case LOAD_SUPER_ATTR_METHOD: case NOP: case PUSH_NULL: \
        _PyPerf_TRY(LOAD_FAST); _PyPerf_TRY(LOAD_FAST_LOAD_FAST); break; \
    case LOAD_ATTR_METHOD_WITH_VALUES: \
        _PyPerf_TRY(LOAD_FAST); _PyPerf_TRY(CALL_PY_EXACT_ARGS); break; \
    case LOAD_ATTR_MODULE: case LOAD_DEREF: \
        _PyPerf_TRY(PUSH_NULL); break; \
    /* Assignments */ \
    case BINARY_OP: case BUILD_LIST: case CALL_METHOD_DESCRIPTOR_FAST: \
    case CALL_METHOD_DESCRIPTOR_FAST_WITH_KEYWORDS: case CALL_NON_PY_GENERAL: \
    case FOR_ITER: case FOR_ITER_TUPLE: \
        _PyPerf_TRY(STORE_FAST); break; \
    case FOR_ITER_LIST: case FOR_ITER_RANGE: \
        _PyPerf_TRY(STORE_FAST); _PyPerf_TRY(STORE_FAST_LOAD_FAST); break; \
    case UNPACK_SEQUENCE_TUPLE: case UNPACK_SEQUENCE_TWO_TUPLE: \
        _PyPerf_TRY(STORE_FAST_STORE_FAST); break; \
    /* The end of a loop's body */ \
    case LIST_APPEND: case POP_TOP: \
        _PyPerf_TRY(JUMP_BACKWARD); break; \
    /* Calls and returns; most frames start outside any opcode */ \
    case -1: case FOR_ITER_GEN: \
        _PyPerf_TRY(RESUME_CHECK); _PyPerf_TRY(POP_TOP); break; \
    case CALL_BOUND_METHOD_EXACT_ARGS: case CALL_PY_GENERAL: \
        _PyPerf_TRY(RESUME_CHECK); _PyPerf_TRY(COPY_FREE_VARS); break; \
    case CALL_PY_EXACT_ARGS: case COPY_FREE_VARS: \
        _PyPerf_TRY(RESUME_CHECK); _PyPerf_TRY(RETURN_GENERATOR); break; \
    case RETURN_CONST: \
        _PyPerf_TRY(POP_TOP); _PyPerf_TRY(INTERPRETER_EXIT); break; \
    case CALL_FUNCTION_EX: case CALL_METHOD_DESCRIPTOR_O: \
        _PyPerf_TRY(POP_TOP); break; \
    case DICT_MERGE: \
        _PyPerf_TRY(CALL_FUNCTION_EX); break; \
    /* `await` and `yield from` */ \
    case RETURN_GENERATOR: \
        _PyPerf_TRY(GET_AWAITABLE); _PyPerf_TRY(GET_YIELD_FROM_ITER); break; \
    case GET_AWAITABLE: case GET_YIELD_FROM_ITER: \
        _PyPerf_TRY(LOAD_CONST); break; \
    case RESUME_CHECK: \
        _PyPerf_TRY(JUMP_BACKWARD_NO_INTERRUPT); break; \
    case JUMP_BACKWARD_NO_INTERRUPT: \
        _PyPerf_TRY(SEND_GEN); break; \
    case YIELD_VALUE: \
        _PyPerf_TRY(YIELD_VALUE); _PyPerf_TRY(STORE_FAST); break; \
    default: \
        break; \
    }
// clang-format on

#else
#  define _PyPerf_PREDICT()
#endif

#endif
