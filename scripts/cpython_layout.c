/* Measures the members of src/walk/cpython/layout.h in one CPython's headers. It is never run:
 * cpython_layouts.py compiles it to assembly and reads the numbers there, which works for any
 * target. A member that a version lacks is left out. */
#define Py_BUILD_CORE_MODULE
#include <Python.h>

#define SINCE(minor) (PY_MINOR_VERSION >= (minor))

#include <frameobject.h>
#include <internal/pycore_context.h>
#include <internal/pycore_pystate.h>
#include <stddef.h>
#if SINCE(9)
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if SINCE(11)
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#endif
#if SINCE(14)
#include <internal/pycore_interpframe.h>
#endif

#define IS(name, value) __asm__ volatile("\n.ascii \"->" #name " %c0\"" : : "i"((int)(value)))
#define AT(name, type, member) IS(name, offsetof(type, member))
/* The number of the word in which the interpreter itself gives that member. */
#define PUBLISHED(name, member)                                                                    \
    IS(published.name, offsetof(_Py_DebugOffsets, member) / sizeof(uint64_t))

typedef struct _gc_runtime_state gc_state;

void measure_runtime(void) {
    AT(runtime.initialized, _PyRuntimeState, initialized);
    AT(runtime.interpreters, _PyRuntimeState, interpreters.head);
    AT(runtime.main, _PyRuntimeState, interpreters.main);
    AT(interpreter.next, PyInterpreterState, next);
#if SINCE(9)
    AT(runtime.finalizing, _PyRuntimeState, _finalizing);
    AT(interpreter.gc, PyInterpreterState, gc);
#else
    AT(runtime.finalizing, _PyRuntimeState, finalizing);
    AT(runtime.gc, _PyRuntimeState, gc);
#endif
#if SINCE(11)
    AT(interpreter.threads, PyInterpreterState, threads.head);
#else
    AT(interpreter.threads, PyInterpreterState, tstate_head);
#endif
#if SINCE(12)
    AT(interpreter.modules, PyInterpreterState, imports.modules);
    AT(interpreter.gil, PyInterpreterState, ceval.gil);
    AT(interpreter.own_gil, PyInterpreterState, _gil);
#else
    AT(interpreter.modules, PyInterpreterState, modules);
    AT(runtime.gil, _PyRuntimeState, ceval.gil);
    AT(runtime.running_thread, _PyRuntimeState, gilstate.tstate_current);
#endif
    IS(gil.size, sizeof(struct _gil_runtime_state));
    AT(gil.locked, struct _gil_runtime_state, locked);
    AT(gil.holder, struct _gil_runtime_state, last_holder);
    AT(gil.switches, struct _gil_runtime_state, switch_number);

    AT(gc.collecting, gc_state, collecting);
#if SINCE(15)
    AT(gc.frame, gc_state, frame);
#elif defined(Py_GIL_DISABLED)
    AT(interpreter.world_stopped, PyInterpreterState, stoptheworld.world_stopped);
    AT(interpreter.world_stopper, PyInterpreterState, stoptheworld.requester);
#else
    /* The three go by several names, but always lie just before the permanent one. */
    _Static_assert(NUM_GENERATIONS == 3, "the walker knows of three generations");
    IS(gc.generations, offsetof(gc_state, permanent_generation) - 3 * sizeof(struct gc_generation));
    IS(gc.generation_size, sizeof(struct gc_generation));
#endif
}

void measure_threads(void) {
    IS(long_size, sizeof(long));
    IS(thread.size, sizeof(PyThreadState));
    AT(thread.next, PyThreadState, next);
    AT(thread.interpreter, PyThreadState, interp);
    AT(thread.id, PyThreadState, thread_id);
    AT(thread.dict, PyThreadState, dict);
    AT(thread.context, PyThreadState, context);
    AT(thread.context_version, PyThreadState, context_ver);
    AT(thread.exception, PyThreadState, exc_info);
    AT(thread.root_exception, PyThreadState, exc_state);
    AT(exception.previous, _PyErr_StackItem, previous_item);
#if SINCE(11)
    AT(thread.native_id, PyThreadState, native_thread_id);
    AT(thread.chunk, PyThreadState, datastack_chunk);
    AT(thread.chunk_top, PyThreadState, datastack_top);
    AT(chunk.previous, _PyStackChunk, previous);
    AT(chunk.size, _PyStackChunk, size);
    AT(chunk.top, _PyStackChunk, top);
    AT(chunk.data, _PyStackChunk, data);
#endif
#if SINCE(13)
    AT(thread.frame, PyThreadState, current_frame);
    AT(thread.loop, _PyThreadStateImpl, asyncio_running_loop);
#elif SINCE(11)
    AT(thread.record, PyThreadState, cframe);
    AT(record.previous, _PyCFrame, previous);
    AT(record.frame, _PyCFrame, current_frame);
#else
    AT(thread.frame, PyThreadState, frame);
#endif
#if PY_MINOR_VERSION == 10
    AT(thread.record, PyThreadState, cframe);
    AT(thread.root_record, PyThreadState, root_cframe);
    AT(record.previous, CFrame, previous);
#endif
#if SINCE(14)
    AT(thread.task, _PyThreadStateImpl, asyncio_running_task);
    AT(thread.tasks, _PyThreadStateImpl, asyncio_tasks_head);
#endif
#if SINCE(15)
    AT(thread.base_frame, PyThreadState, base_frame);
#endif
#ifdef Py_GIL_DISABLED
    AT(thread.attachment, PyThreadState, state);
#endif
}

#if SINCE(11)

void measure_frames(void) {
    AT(frame.locals, _PyInterpreterFrame, localsplus);
    AT(frame.previous, _PyInterpreterFrame, previous);
    AT(frame.owner, _PyInterpreterFrame, owner);
    IS(frame.owned_by_thread, FRAME_OWNED_BY_THREAD);
    IS(frame.owned_by_object, FRAME_OWNED_BY_FRAME_OBJECT);
    IS(basic_size.frame,
       offsetof(PyFrameObject, _f_frame_data) + offsetof(_PyInterpreterFrame, localsplus));
#if SINCE(13)
    AT(frame.code, _PyInterpreterFrame, f_executable);
    AT(frame.instruction, _PyInterpreterFrame, instr_ptr);
#else
    AT(frame.code, _PyInterpreterFrame, f_code);
    AT(frame.instruction, _PyInterpreterFrame, prev_instr);
#endif
#if SINCE(14)
    AT(frame.stack_top, _PyInterpreterFrame, stackpointer);
#else
    AT(frame.stack_top, _PyInterpreterFrame, stacktop);
#endif
#if !SINCE(12)
    AT(frame.is_entry, _PyInterpreterFrame, is_entry);
#endif
#if SINCE(14) && defined(Py_GIL_DISABLED)
    AT(frame.bytecode_copy, _PyInterpreterFrame, tlbc_index);
    AT(code.bytecode_copies, PyCodeObject, co_tlbc);
    _Static_assert(offsetof(_PyCodeArray, entries) == 8, "a count, and then the copies");
#endif
    AT(generator.frame, PyGenObject, gi_iframe);
    AT(generator.state, PyGenObject, gi_frame_state);
    AT(generator.exception, PyGenObject, gi_exc_state);

    IS(basic_size.code, offsetof(PyCodeObject, co_code_adaptive));
    AT(code.bytecode, PyCodeObject, co_code_adaptive);
    AT(code.full_name, PyCodeObject, co_qualname);
    AT(code.first_traceable, PyCodeObject, _co_firsttraceable);
    AT(code.local_count, PyCodeObject, co_nlocalsplus);
    AT(code.exception_table, PyCodeObject, co_exceptiontable);
#if SINCE(12)
    AT(code.version, PyCodeObject, co_version);
#endif
#if SINCE(13)
    AT(code.frame_size, PyCodeObject, co_framesize);
#endif
}

#else

void measure_frames(void) {
    AT(frame.locals, PyFrameObject, f_localsplus);
    AT(frame.previous, PyFrameObject, f_back);
    AT(frame.code, PyFrameObject, f_code);
    AT(frame.instruction, PyFrameObject, f_lasti);
    AT(frame.values, PyFrameObject, f_valuestack);
    AT(frame.generator, PyFrameObject, f_gen);
    AT(frame.block_count, PyFrameObject, f_iblock);
    AT(frame.blocks, PyFrameObject, f_blockstack);
    _Static_assert(sizeof(PyTryBlock) == 12 && offsetof(PyTryBlock, b_level) == 8, "three ints");
    IS(basic_size.frame, sizeof(PyFrameObject));
#if SINCE(10)
    AT(frame.stack_top, PyFrameObject, f_stackdepth);
    AT(frame.state, PyFrameObject, f_state);
#else
    AT(frame.stack_top, PyFrameObject, f_stacktop);
    AT(frame.state, PyFrameObject, f_executing);
#endif
    AT(generator.frame, PyGenObject, gi_frame);

    IS(basic_size.code, sizeof(PyCodeObject));
    AT(code.bytecode, PyCodeObject, co_code);
    AT(code.full_name, PyCodeObject, co_name);
}

#endif

void measure_code(void) {
    AT(code.name, PyCodeObject, co_name);
    AT(code.file, PyCodeObject, co_filename);
    AT(code.first_line, PyCodeObject, co_firstlineno);
    AT(code.stack_size, PyCodeObject, co_stacksize);
    AT(generator.name, PyGenObject, gi_qualname);
#if SINCE(10)
    AT(code.line_table, PyCodeObject, co_linetable);
    IS(generator.created, FRAME_CREATED);
    IS(generator.suspended, FRAME_SUSPENDED);
    IS(generator.executing, FRAME_EXECUTING);
#else
    AT(code.line_table, PyCodeObject, co_lnotab);
#endif
}

/* offsetof() cannot place a bit field, but the optimiser can. */
#define BITS_OF(field, value)                                                                      \
    ({                                                                                             \
        PyASCIIObject text;                                                                        \
        uint64_t bits = 0;                                                                         \
        __builtin_memset(&text, 0, sizeof text);                                                   \
        text.state.field = value;                                                                  \
        __builtin_memcpy(&bits, &text.state, sizeof text.state);                                   \
        bits;                                                                                      \
    })

void measure_objects(void) {
    IS(object.size, sizeof(PyObject));
    AT(object.type, PyObject, ob_type);
    AT(type.name, PyTypeObject, tp_name);
    AT(type.basic_size, PyTypeObject, tp_basicsize);
    AT(type.deallocator, PyTypeObject, tp_dealloc);
    AT(type.flags, PyTypeObject, tp_flags);
    AT(type.getters, PyTypeObject, tp_getset);
    AT(type.base, PyTypeObject, tp_base);
    AT(type.dict, PyTypeObject, tp_dict);
    AT(type.dict_offset, PyTypeObject, tp_dictoffset);
    AT(text.length, PyASCIIObject, length);
    AT(text.hash, PyASCIIObject, hash);
    /* Without a GIL, Windows puts these in the second half of the state. */
#define SKIPPED_BYTES (BITS_OF(kind, 1) >> 32 ? 4 : 0)
    IS(text.state, offsetof(PyASCIIObject, state) + SKIPPED_BYTES);
    IS(text.kind_bit, BITS_OF(kind, 1) >> 8 * SKIPPED_BYTES);
    IS(text.compact_bit, BITS_OF(compact, 1) >> 8 * SKIPPED_BYTES);
    IS(text.ascii_bit, BITS_OF(ascii, 1) >> 8 * SKIPPED_BYTES);
    IS(text.ascii_data, sizeof(PyASCIIObject));
    IS(text.compact_data, sizeof(PyCompactUnicodeObject));
    AT(bytes.data, PyBytesObject, ob_sval);
    AT(tuple.items, PyTupleObject, ob_item);
    AT(list.items, PyListObject, ob_item);
    AT(set.mask, PySetObject, mask);
    AT(set.table, PySetObject, table);
    AT(dict.used, PyDictObject, ma_used);
    AT(dict.keys, PyDictObject, ma_keys);
    AT(dict.values, PyDictObject, ma_values);
    AT(function.code, PyFunctionObject, func_code);
    AT(function.name, PyFunctionObject, func_name);
    AT(function.closure, PyFunctionObject, func_closure);
    AT(method.function, PyMethodObject, im_func);
    AT(method.self, PyMethodObject, im_self);
    AT(builtin.definition, PyCFunctionObject, m_ml);
    AT(builtin.self, PyCFunctionObject, m_self);
    AT(descriptor.definition, PyMethodDescrObject, d_method);
    AT(context.variables, PyContext, ctx_vars);
    AT(context.root, PyHamtObject, h_root);
    AT(context.variable_hash, PyContextVar, var_hash);
    IS(basic_size.function, sizeof(PyFunctionObject));
    IS(basic_size.dict, sizeof(PyDictObject));
    IS(basic_size.context, sizeof(PyContext));
#if SINCE(11)
    AT(type.shared_keys, PyHeapTypeObject, ht_cached_keys);
    IS(type.managed_dict_flag, Py_TPFLAGS_MANAGED_DICT);
    AT(keys.size, PyDictKeysObject, dk_log2_size);
    AT(keys.kind, PyDictKeysObject, dk_kind);
    AT(keys.indices, PyDictKeysObject, dk_indices);
    AT(dict.first_value, PyDictValues, values);
    _Static_assert(DICT_KEYS_GENERAL == 0, "the kind of keys that hold their hashes");
#else
    /* These are in Objects/dict-common.h, which is not installed. */
    IS(keys.size, 1 * sizeof(void *));
    IS(keys.indices, 5 * sizeof(void *));
#endif
#if SINCE(13)
    IS(type.inline_values_flag, Py_TPFLAGS_INLINE_VALUES);
#endif
}

#if SINCE(13)
void measure_published(void) {
    PUBLISHED(finalizing, runtime_state.finalizing);
    PUBLISHED(interpreters, runtime_state.interpreters_head);
    PUBLISHED(runtime_size, runtime_state.size);
    PUBLISHED(interpreter_size, interpreter_state.size);
    PUBLISHED(next_interpreter, interpreter_state.next);
    PUBLISHED(threads, interpreter_state.threads_head);
    PUBLISHED(gc, interpreter_state.gc);
    PUBLISHED(modules, interpreter_state.imports_modules);
    PUBLISHED(gil, interpreter_state.ceval_gil);
    PUBLISHED(own_gil, interpreter_state.gil_runtime_state);
    PUBLISHED(collecting, gc.collecting);
    PUBLISHED(thread_size, thread_state.size);
    PUBLISHED(next_thread, thread_state.next);
    PUBLISHED(thread_interpreter, thread_state.interp);
    PUBLISHED(frame, thread_state.current_frame);
    PUBLISHED(thread_id, thread_state.thread_id);
    PUBLISHED(native_id, thread_state.native_thread_id);
    PUBLISHED(chunk, thread_state.datastack_chunk);
    PUBLISHED(previous, interpreter_frame.previous);
    PUBLISHED(code, interpreter_frame.executable);
    PUBLISHED(instruction, interpreter_frame.instr_ptr);
    PUBLISHED(locals, interpreter_frame.localsplus);
    PUBLISHED(owner, interpreter_frame.owner);
    PUBLISHED(file, code_object.filename);
    PUBLISHED(name, code_object.name);
    PUBLISHED(full_name, code_object.qualname);
    PUBLISHED(line_table, code_object.linetable);
    PUBLISHED(first_line, code_object.firstlineno);
    PUBLISHED(bytecode, code_object.co_code_adaptive);
#if SINCE(14)
    PUBLISHED(stack_top, interpreter_frame.stackpointer);
    PUBLISHED(generator_frame, gen_object.gi_iframe);
    PUBLISHED(generator_state, gen_object.gi_frame_state);
#endif
#if SINCE(15)
    PUBLISHED(base_frame, thread_state.base_frame);
    PUBLISHED(gc_frame, gc.frame);
#endif
}
#endif
