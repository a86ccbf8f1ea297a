"""Just enough OpenCL, through ctypes, to time a plain copy and to call CLBlast."""

import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

ALL_DEVICES = 0xFFFFFFFF
DEVICE_NAME = 0x102B
READ_WRITE = 1


def check(status: int, function: str) -> None:
    if status != 0:
        raise RuntimeError(f"{function} returned {status}")


class Queue:
    """A queue on the first device of the first platform."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libOpenCL.so.1")
        platform, self.device = c_void_p(), c_void_p()
        self.call("clGetPlatformIDs", 1, byref(platform), None)
        self.call("clGetDeviceIDs", platform, c_uint64(ALL_DEVICES), 1, byref(self.device), None)
        self.context = self.create("clCreateContext", None, 1, byref(self.device), None, None)
        self.handle = self.create("clCreateCommandQueue", self.context, self.device, c_uint64(0))

    def call(self, function: str, *arguments: Any) -> None:
        check(getattr(self.library, function)(*arguments), function)

    def create(self, function: str, *arguments: Any) -> c_void_p:
        status, create = c_int(), getattr(self.library, function)
        create.restype = c_void_p
        handle = create(*arguments, byref(status))
        check(status.value, function)
        return c_void_p(handle)

    def device_name(self) -> str:
        name = ctypes.create_string_buffer(256)
        self.call("clGetDeviceInfo", self.device, DEVICE_NAME, c_size_t(len(name)), name, None)
        return name.value.decode()

    def upload(self, array: np.ndarray) -> c_void_p:
        buffer = self.create("clCreateBuffer", self.context, c_uint64(READ_WRITE), c_size_t(array.nbytes), None)
        self.transfer("clEnqueueWriteBuffer", buffer, array)
        return buffer

    def download(self, buffer: c_void_p, like: np.ndarray) -> np.ndarray:
        array = np.empty_like(like)
        self.transfer("clEnqueueReadBuffer", buffer, array)
        return array

    def transfer(self, function: str, buffer: c_void_p, array: np.ndarray) -> None:
        data = c_void_p(array.ctypes.data)
        self.call(function, self.handle, buffer, 1, c_size_t(0), c_size_t(array.nbytes), data, 0, None, None)

    def kernel(self, source: str, name: str, *buffers: c_void_p) -> c_void_p:
        program = self.create("clCreateProgramWithSource", self.context, 1, byref(c_char_p(source.encode())), None)
        self.call("clBuildProgram", program, 0, None, None, None, None)
        kernel = self.create("clCreateKernel", program, name.encode())
        for position, buffer in enumerate(buffers):
            self.call("clSetKernelArg", kernel, position, c_size_t(ctypes.sizeof(buffer)), byref(buffer))
        return kernel

    def launch(self, kernel: c_void_p, items: int, group: int) -> None:
        sizes = byref(c_size_t(items)), byref(c_size_t(group))
        self.call("clEnqueueNDRangeKernel", self.handle, kernel, 1, None, *sizes, 0, None, None)

    def finish(self) -> None:
        self.call("clFinish", self.handle)
