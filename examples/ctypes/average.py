"""Calls the model in average.clk through ctypes, with nothing but Python's own library.

average.py build/libaverage.so WIDTH NUMBER...
"""

import ctypes
import sys
from array import array
from contextlib import ExitStack
from ctypes import POINTER, byref, c_char_p, c_int64, c_size_t, c_void_p

CLINKER_F32 = 11  # from clinker.h


class ClinkerError(Exception):
    pass


def moving_average(path: str, values: list[float], width: int) -> list[float]:
    library = ctypes.CDLL(path)
    library.clinker_last_error.restype = c_char_p
    library.clinker_tensor_shape.restype = POINTER(c_int64)

    def check(status: int) -> None:
        if status != 0:
            raise ClinkerError(library.clinker_last_error().decode())

    def memory_of(numbers: "array[float]") -> tuple[c_void_p, c_size_t]:
        return c_void_p(numbers.buffer_info()[0]), c_size_t(len(numbers) * numbers.itemsize)

    device, model, x, y = c_void_p(), c_void_p(), c_void_p(), c_void_p()
    with ExitStack() as stack:
        # Each of these accepts a handle that is still NULL.
        stack.callback(library.clinker_device_release, device)
        stack.callback(library.average_release, model)
        stack.callback(library.clinker_tensor_release, x)
        stack.callback(library.clinker_tensor_release, y)

        check(library.clinker_device_open(None, byref(device)))
        check(library.average_create(device, byref(model)))
        given = array("f", values)
        check(library.clinker_tensor_create(device, CLINKER_F32, c_size_t(1), (c_int64 * 1)(len(given)), byref(x)))
        check(library.clinker_tensor_upload(x, *memory_of(given)))
        check(library.average_moving(model, x, c_int64(width), byref(y)))
        result = array("f", [0]) * int(library.clinker_tensor_shape(y)[0])
        check(library.clinker_tensor_download(y, *memory_of(result)))
        return result.tolist()


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    try:
        print(*moving_average(sys.argv[1], [float(word) for word in sys.argv[3:]], int(sys.argv[2])))
    except (ClinkerError, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
