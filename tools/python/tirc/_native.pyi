from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

version: str
source_byte_limit: int

def run_command_line(words: Sequence[bytes], /) -> int: ...

class Note:
    is_warning: bool
    place: tuple[int, int, int]
    text: bytes

class Target:
    name: str
    is_software: bool
    @staticmethod
    def parse(description: str, /) -> Target: ...
    def to_json(self) -> str: ...
    def limited_to(self, device: Target, /) -> Target: ...

class Settings:
    target: Target
    entry: str
    sizes: list[tuple[str, int]]
    tuning: str
    optimize: bool
    fast_math: bool
    debug_info: bool
    cpu_code: bool
    host_functions: list[str]
    weights: list[str]

class ParameterInfo:
    name: str
    dtype: str
    shape: list[int] | None
    is_tensor: bool
    is_written: bool
    is_result: bool
    is_weight: bool

class EntryPoint:
    name: str
    def parameters(self) -> list[ParameterInfo]: ...
    def sizes(self) -> list[ParameterInfo]: ...
    def position_of(self, name: str, /) -> int: ...

class ParsedModule:
    def entries(self) -> list[str]: ...
    def imports(self) -> list[str]: ...
    def entry(self, settings: Settings, /) -> EntryPoint: ...

class CompiledProgram:
    @staticmethod
    def load(file: bytes, path: str, validates: bool, /) -> CompiledProgram: ...
    def to_bytes(self) -> bytes: ...
    def entries(self) -> list[str]: ...
    def entry(self, name: str, /) -> EntryPoint: ...

def parse(
    text: bytes, name: str, find: Callable[[str, str], tuple[str, bytes] | None], keeps_prints: bool, /
) -> tuple[ParsedModule, list[Note]]: ...
def compile(
    parsed: ParsedModule, settings: Settings, uses_all_cores: bool, /
) -> tuple[CompiledProgram, list[Note]]: ...

class Tensor:
    dtype: str
    shape: list[int]
    is_on_host: bool
    is_constant: bool
    def as_constant(self) -> Tensor: ...
    def numpy_view(self) -> np.ndarray: ...
    def dlpack_view(self) -> Any: ...
    def copy_to_host(self) -> Tensor: ...
    def write(self, on_host: Tensor, /) -> None: ...

class Executable:
    def define(self, name: str, function: Callable[[list[Any]], None], /) -> None: ...

class Device:
    target: Target
    is_inherited: bool
    @staticmethod
    def open(vulkan_number: int | None, threads: int, pipeline_file: str, /) -> Device: ...
    def upload(self, exported: object, /) -> Tensor: ...
    def zeros(self, shape: Sequence[int], dtype: str, /) -> Tensor: ...
    def load(self, program: CompiledProgram, /) -> Executable: ...

class DeviceInfo:
    target: Target
    summary: str

def list_vulkan_devices() -> list[DeviceInfo]: ...
def describe_cpu() -> DeviceInfo: ...

class TensorFile:
    @staticmethod
    def open(path: str, /) -> TensorFile: ...
    def names(self) -> list[str]: ...
    def read(self, name: str, float_type: str, /) -> Tensor: ...

class DeviceCaller:
    def __init__(
        self, device: Device, executable: Executable, entry: EntryPoint, weights: Sequence[Tensor | None], /
    ) -> None: ...
    def call(
        self, values: tuple[Any, ...], adapt: Callable[[Any, int], object], leaves_on_device: bool, /
    ) -> tuple[object, list[Tensor]]: ...

class ReferenceCaller:
    def __init__(
        self, cpu: Device, parsed: ParsedModule, settings: Settings, weights: Sequence[Tensor | None], /
    ) -> None: ...
    def call(
        self, values: tuple[Any, ...], adapt: Callable[[Any, int], object], leaves_on_device: bool, /
    ) -> tuple[object, list[Tensor]]: ...
