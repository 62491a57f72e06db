#include "shim/python/pending_call.hpp"

#include "shim/python/interpreter.hpp"

// All are of the stable ABI, and are bound as this library is loaded.
extern "C" {
[[gnu::weak]] int Py_AddPendingCall(int (*function)(void*), void* argument);
[[gnu::weak]] void* PyImport_GetModuleDict();
[[gnu::weak]] void* PyDict_GetItemString(void* dictionary, const char* key);
[[gnu::weak]] void* PyObject_CallMethod(void* object, const char* name, const char* format, ...);
[[gnu::weak]] void Py_DecRef(void* object);
[[gnu::weak]] void PyErr_Clear();
}

namespace cudapool::python {

void call_soon(int (*function)(void*)) noexcept {
  if (&Py_AddPendingCall != nullptr && !python_is_ending()) Py_AddPendingCall(function, nullptr);
}

void call_in_module(const char* module, const char* function) noexcept {
  void* found = PyDict_GetItemString(PyImport_GetModuleDict(), module);
  if (found != nullptr) Py_DecRef(PyObject_CallMethod(found, function, nullptr));
  PyErr_Clear();
}

}  // namespace cudapool::python
