// What the functions of the C API share: its handles, and the way from an exception to a status.
#pragma once

#include "runtime/errors.h"
#include "runtime/include/clinker/clinker.h"
#include "runtime/include/clinker/executable.h"

struct clinker_device : clinker::Device {};
struct clinker_tensor : clinker::AnyTensor {};
struct clinker_model : clinker::Executable {};

namespace clinker::detail {

/// Keeps the message for clinker_last_error.
clinker_status fail_with(clinker_status status, const char *message);

template <typename Function> clinker_status guard(Function function) {
  try {
    function();
    return CLINKER_OK;
  } catch (const Error &error) {
    return fail_with(static_cast<clinker_status>(error.kind()), error.what());
  } catch (const std::bad_alloc &) {
    return fail_with(CLINKER_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::exception &error) {
    return fail_with(CLINKER_DRIVER_ERROR, error.what());
  }
}

template <typename T> T &required(T *pointer, std::string_view name) {
  if (!pointer)
    reject("the argument '{}' is NULL", name);
  return *pointer;
}

} // namespace clinker::detail
