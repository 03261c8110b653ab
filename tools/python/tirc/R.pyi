"""The names of Relax, TVM's language for graphs, as far as tirc reads it. See docs/models.md."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any as _Any
from typing import Literal, overload

from ._script import Definition

# Functions

@overload
def function(function: Callable[..., _Any], /) -> Definition:
    """Marks a graph, which calls the other functions of its module."""
@overload
def function(*, private: bool = False, pure: bool = True) -> Callable[[Callable[..., _Any]], Definition]:
    """Marks a graph. Only its own module can call a private one."""
def func_attr(attrs: Mapping[str, _Any]) -> None:
    """Sets attributes of the graph. The parameters after the first "num_input" are its weights."""
def dataflow() -> AbstractContextManager[None]:
    """In a `with`, a block whose names end with it, but for those given to `R.output`."""
def output(*names: _Any) -> None:
    """Keeps these names after the dataflow block."""

# Types

class Tensor:
    """A tensor. A string in `shape` names a symbolic size."""

    def __init__(self, shape: _Any = None, dtype: str = "", vdevice: str = "", ndim: int = -1) -> None: ...
class Shape:
    """A shape. A call passes one int64 for each of its extents."""

    def __init__(self, values: _Any = None, ndim: int = -1) -> None: ...
class Prim:
    """A number."""

    def __init__(self, dtype: str = "int64", value: _Any = None) -> None: ...
class Tuple:
    """A tuple. A call passes its fields one by one."""

    def __init__(self, *fields: _Any) -> None: ...
class Object:
    """A cache of keys or values, which a call passes as a tensor, or an object that is only passed on."""
Any = Object

# Calls

def call_tir(gvar: _Any, args: _Any, out_ty: _Any, tir_vars: _Any = None) -> _Any:
    """Calls a TIR function with `args`, and then with new tensors of the type `out_ty`, which it gives."""
call_tir_with_grad = call_tir
def call_tir_inplace(gvar: _Any, args: _Any, inplace_indices: _Any, out_ty: _Any, tir_vars: _Any = None) -> _Any:
    """Calls a TIR function whose results are the arguments at these positions, or new tensors for -1."""
def call_dps_packed(func: str, args: _Any, out_ty: _Any) -> _Any:
    """Calls a host function with `args`, and then with the results that it must fill."""
def call_packed(func: str, *args: _Any, ty_args: _Any = None) -> _Any:
    """Calls a host function, or one of the builtins of TVM's runtime that tirc has."""
call_pure_packed = call_packed
def call_inplace_packed(func: str, *args: _Any, inplace_indices: _Any, ty_args: _Any) -> _Any:
    """Calls a builtin that works in place, such as the one that appends to a cache."""

# Values

def const(value: _Any, dtype: str = ...) -> Tensor:
    """A constant tensor, from a number or from nested lists."""
def shape(value: Sequence[_Any]) -> Shape:
    """A shape with these extents."""
def shape_of(expr: Tensor) -> Shape:
    """A tensor's shape."""
def prim_value(value: _Any) -> Prim:
    """A number, which may be an expression of symbolic sizes."""
def tuple(*fields: _Any) -> _Any:
    """A tuple of these values."""
def null_value() -> Object:
    """No value."""
def match_cast(value: _Any, ty: _Any) -> _Any:
    """Checks that a value has a type, whose new symbolic sizes it then defines."""
def to_vdevice(data: Tensor, dst_vdevice: str) -> Tensor:
    """A copy on another entry of the module's table of devices."""
def hint_on_device(data: Tensor, dst_vdevice: _Any) -> Tensor:
    """Places a tensor on a device, with a copy if it is already elsewhere."""

# The operators that TVM does not legalize

def reshape(data: Tensor, shape: Shape, /) -> Tensor:
    """A view with another shape, which costs nothing."""
def cumsum(data: Tensor, axis: int | None = None, dtype: str | None = None, exclusive: bool = False) -> Tensor:
    """The running sums along an axis, or through all the elements."""
def cumprod(data: Tensor, axis: int | None = None, dtype: str | None = None, exclusive: bool = False) -> Tensor:
    """The running products along an axis, or through all the elements."""
def sort(x: Tensor, axis: int = -1, descending: bool = False) -> Tensor:
    """A stable sort, in which NaN is greater than any number."""
def argsort(data: Tensor, axis: int = -1, descending: bool = False, dtype: str = "int32") -> Tensor:
    """The positions that `R.sort` takes its elements from."""
def topk(
    data: Tensor,
    k: int = 1,
    axis: int = -1,
    ret_type: Literal["both", "values", "indices"] = "both",
    largest: bool = True,
    dtype: str = "int32",
) -> _Any:
    """The first k elements of a sort, and their positions."""
def multinomial_from_uniform(
    prob: Tensor, uniform_sample: Tensor, sample_indices: Tensor, dtype: str = "int64"
) -> Tensor:
    """For each sample, the first column of its row whose running sum of odds exceeds it."""
def bucketize(input_tensor: Tensor, boundaries: Tensor, out_int32: bool = False, right: bool = False) -> Tensor:
    """How many of the sorted bounds are below each element, or with `right`, not above it."""
def nonzero(x: Tensor) -> Tensor:
    """The indices of the elements that are not zero, with one row for each axis. The host waits for their number."""
def tensor_to_shape(expr: Tensor) -> Shape:
    """A shape from a vector of integers, for which the host waits."""
def shape_to_tensor(expr: Shape) -> Tensor:
    """A vector of a shape's extents."""
