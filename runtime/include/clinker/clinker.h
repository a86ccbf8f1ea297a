/* The C API, over the same code as the C++ one. It is C99.
 *
 * Errors. A function that can fail returns a clinker_status, and leaves its results as they were.
 * Ownership. A result given through `T **` is the caller's, to be released once. Arguments are only
 * borrowed. Objects may be released in any order, and while work that uses them is running.
 * Waiting. A function waits for the device only where its comment says so.
 * Threads. Any thread may use any object. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming) */

/* What cl_command_queue, cl_event and cl_mem point to. */
struct _cl_command_queue;
struct _cl_event;
struct _cl_mem;

typedef struct clinker_device clinker_device;
typedef struct clinker_tensor clinker_tensor;
typedef struct clinker_model clinker_model;

typedef enum clinker_status {
  CLINKER_OK,
  CLINKER_INVALID_ARGUMENT,
  CLINKER_NO_DEVICE,
  CLINKER_UNSUPPORTED,
  CLINKER_OUT_OF_MEMORY,
  CLINKER_FAULT, /* an earlier call met a bad value, such as an index out of range */
  CLINKER_BAD_MODULE,
  CLINKER_DRIVER_ERROR
} clinker_status;

typedef enum clinker_dtype {
  CLINKER_BOOL,
  CLINKER_I8,
  CLINKER_I16,
  CLINKER_I32,
  CLINKER_I64,
  CLINKER_U8,
  CLINKER_U16,
  CLINKER_U32,
  CLINKER_U64,
  CLINKER_F16,
  CLINKER_BF16,
  CLINKER_F32,
  CLINKER_F64
} clinker_dtype;

/* Which tensors a checkpoint must have to be loaded. */
typedef enum clinker_match {
  CLINKER_MATCH_ALL, /* one for each variable, and no other */
  CLINKER_MATCH_SOME /* at least one; the other variables and the random stream stay as they are */
} clinker_match;

/* NOLINTEND(readability-identifier-naming) */

/* The message of this thread's last failure, valid until its next. */
const char *clinker_last_error(void);

/* Opens the device whose name, platform or kind contains `match`. With NULL or "", the one that
 * CLINKER_DEVICE names, or else the best. */
clinker_status clinker_device_open(const char *match, clinker_device **device);
/* Retains the application's queue, in or out of order, and enqueues all work on it. */
clinker_status clinker_device_from_queue(struct _cl_command_queue *queue, clinker_device **device);
/* The device closes once its tensors and models are released too. Closing waits for its work,
 * unless the queue is the application's. All release functions accept NULL. */
void clinker_device_release(clinker_device *device);
/* These two results are borrowed from the device. */
const char *clinker_device_name(const clinker_device *device);
struct _cl_command_queue *clinker_device_queue(const clinker_device *device);
/* Makes later work wait for an event of the device's context. */
clinker_status clinker_device_wait_for(clinker_device *device, struct _cl_event *event);
/* An event that completes when all earlier work has. Release it with clReleaseEvent. */
clinker_status clinker_device_record(clinker_device *device, struct _cl_event **event);
/* Waits for all earlier work, and reports its faults. */
clinker_status clinker_device_finish(clinker_device *device);
/* Has each call of a model that was compiled with --trace hand its named values to the callback, on
 * the calling thread. The callback borrows its arguments, and may download the value. NULL ends
 * that. */
clinker_status clinker_device_on_trace(clinker_device *device,
                                       void (*callback)(void *context, const char *name,
                                                        const char *place,
                                                        const clinker_tensor *value),
                                       void *context);
/* Gives the pool's idle memory back to the driver. */
clinker_status clinker_device_trim(clinker_device *device);

/* A tensor of pooled memory whose elements are not set. */
clinker_status clinker_tensor_create(clinker_device *device, clinker_dtype dtype, size_t rank,
                                     const int64_t *shape, clinker_tensor **tensor);
/* Retains a buffer of the device's context, and views it as a tensor. `offset` and `row_pitch` are
 * in bytes; the pitch leads from one index of the first axis to the next, and is 0 for no gaps. */
clinker_status clinker_tensor_wrap(clinker_device *device, struct _cl_mem *buffer,
                                   clinker_dtype dtype, size_t rank, const int64_t *shape,
                                   size_t offset, size_t row_pitch, clinker_tensor **tensor);
void clinker_tensor_release(clinker_tensor *tensor);
/* The tensor must not be NULL. The shape and the buffer are borrowed from it. */
clinker_dtype clinker_tensor_dtype(const clinker_tensor *tensor);
size_t clinker_tensor_rank(const clinker_tensor *tensor);
const int64_t *clinker_tensor_shape(const clinker_tensor *tensor);
size_t clinker_tensor_bytes(const clinker_tensor *tensor);
struct _cl_mem *clinker_tensor_buffer(const clinker_tensor *tensor);
size_t clinker_tensor_offset(const clinker_tensor *tensor);
/* May wait for earlier work, and is done with `source` when it returns. `bytes` must be the
 * tensor's. */
clinker_status clinker_tensor_upload(clinker_tensor *tensor, const void *source, size_t bytes);
/* Waits for earlier work and for the copy, and reports the faults of earlier calls. */
clinker_status clinker_tensor_download(const clinker_tensor *tensor, void *destination,
                                       size_t bytes);
/* Waits and reports likewise, then lends the host the elements until they are unmapped or the
 * tensor is released. Where host and device share memory, nothing is copied. No call may use a
 * mapped tensor. */
clinker_status clinker_tensor_map(clinker_tensor *tensor, void **elements);
void clinker_tensor_unmap(clinker_tensor *tensor, void *elements);

/* A stub has typed functions over the following, which are all that most applications need. */

/* A tensor or, where that is NULL, the host value of `dtype` that `value` points to. */
typedef struct clinker_input {
  const clinker_tensor *tensor;
  clinker_dtype dtype;
  const void *value;
} clinker_input;

/* The module's bytes are borrowed until the model is released and its calls have finished.
 * `sizes` are those of its variables. */
clinker_status clinker_model_create(clinker_device *device, const void *module, size_t bytes,
                                    const int64_t *sizes, size_t size_count, clinker_model **model);
void clinker_model_release(clinker_model *model);
/* Enqueues an entry point's kernels. Each of `outputs` points to a tensor to write into, or to
 * NULL, which is replaced by a new tensor. */
clinker_status clinker_model_call(clinker_model *model, size_t entry, const clinker_input *inputs,
                                  size_t input_count, clinker_tensor **const *outputs,
                                  size_t output_count);
/* Gives the variables their initial values, and starts the random stream of a seed. */
clinker_status clinker_model_reset(clinker_model *model, uint64_t seed);
/* These two enqueue a copy out of, or into, a variable. */
clinker_status clinker_model_get(const clinker_model *model, size_t variable,
                                 clinker_tensor **value);
clinker_status clinker_model_set(clinker_model *model, size_t variable,
                                 const clinker_tensor *value);
/* Waits, reports the faults of earlier calls, and then replaces a .safetensors file atomically. */
clinker_status clinker_model_save(const clinker_model *model, const char *path);
/* Waits. A file that does not fit changes nothing. */
clinker_status clinker_model_load(clinker_model *model, const char *path, clinker_match match);

#ifdef __cplusplus
}
#endif
