/* The table with which CPython begins its runtime state, for debuggers: word by word, each with the
 * first minor version that has it. A minor version keeps its table from its first release on. */
#pragma once

enum { VP_OLDEST_REMOTE_MINOR = 14, VP_NEWEST_REMOTE_MINOR = 15 };

/* USED is a word that we read; SKIP is so many that we do not. */
/* clang-format off */
#define VP_DEBUG_OFFSETS(USED, SKIP)                                                               \
    /* the runtime */                                                                              \
    SKIP(2, 14) USED(first_interpreter)                                                            \
    /* an interpreter */                                                                           \
    SKIP(1, 14) USED(interpreter_id) USED(next_interpreter) USED(first_thread) USED(main_thread)   \
    SKIP(4, 14) USED(gil_pointer) USED(own_gil) SKIP(2, 14) USED(own_gil_holder) SKIP(2, 14)       \
    /* a thread's state, and an exception's */                                                     \
    SKIP(2, 14) USED(next_thread) USED(thread_interpreter) USED(current_frame) SKIP(3, 15)         \
    SKIP(1, 14) USED(native_id) SKIP(2, 14) SKIP(5, 15)                                            \
    /* a frame */                                                                                  \
    SKIP(1, 14) USED(caller) USED(executable) USED(instruction) SKIP(1, 14) USED(owner)            \
    USED(stack_pointer) USED(bytecode_copy)                                                        \
    /* code */                                                                                     \
    SKIP(1, 14) USED(file) USED(short_name) USED(qualified_name) USED(line_table)                  \
    USED(first_line) SKIP(3, 14) USED(bytecode) USED(bytecode_copies)                              \
    /* any object, a type, a heap type, then tuple, list, set, dict, float and int */              \
    SKIP(1, 14) USED(type) SKIP(1, 14) USED(type_name) SKIP(2, 14) SKIP(4, 15) SKIP(18, 14)        \
    /* bytes and str */                                                                            \
    SKIP(1, 14) USED(bytes_size) USED(bytes_data)                                                  \
    SKIP(1, 14) USED(text_state) USED(text_length) USED(ascii_data) SKIP(1, 15)                    \
    /* the garbage collector, a generator and a list's node */                                     \
    SKIP(2, 14) SKIP(3, 15) SKIP(2, 14) USED(generator_frame) USED(generator_state)                \
    USED(next_node) SKIP(1, 14)                                                                    \
    /* PEP 768 */                                                                                  \
    USED(eval_breaker) USED(debugger) USED(debugging_enabled) USED(pending_call)                   \
    USED(script_path) USED(script_path_size)
/* clang-format on */
