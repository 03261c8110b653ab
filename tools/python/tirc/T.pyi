"""The names of TIR, TVM's language for loops and kernels. docs/language.md gives their meaning in full."""

import builtins
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, TypeAlias, TypeVar, overload

from ._script import Definition

class _Expr:
    """A number or a vector that is known when the function runs."""

    dtype: str
    def astype(self, dtype: _Type) -> _Expr:
        """The same as `T.cast`."""
    def __getattr__(self, swizzle: str) -> _Expr:
        """Up to four lanes, by letters from xyzw or from rgba."""
    def __setattr__(self, swizzle: str, value: _Value) -> None: ...
    def __getitem__(self, lanes: _Value | slice) -> _Expr: ...
    def __setitem__(self, lanes: _Value | slice, value: _Value) -> None: ...
    def __iter__(self) -> Iterator[_Expr]: ...
    def __len__(self) -> builtins.int: ...
    def __index__(self) -> builtins.int: ...
    def __float__(self) -> builtins.float: ...
    def __neg__(self) -> _Expr: ...
    def __pos__(self) -> _Expr: ...
    def __abs__(self) -> _Expr: ...
    def __invert__(self) -> _Expr: ...
    def __add__(self, other: _Value) -> _Expr: ...
    def __sub__(self, other: _Value) -> _Expr: ...
    def __mul__(self, other: _Value) -> _Expr: ...
    def __truediv__(self, other: _Value) -> _Expr: ...
    def __floordiv__(self, other: _Value) -> _Expr: ...
    def __mod__(self, other: _Value) -> _Expr: ...
    def __pow__(self, other: _Value) -> _Expr: ...
    def __matmul__(self, other: _Value) -> _Expr: ...
    def __and__(self, other: _Value) -> _Expr: ...
    def __or__(self, other: _Value) -> _Expr: ...
    def __xor__(self, other: _Value) -> _Expr: ...
    def __lshift__(self, other: _Value) -> _Expr: ...
    def __rshift__(self, other: _Value) -> _Expr: ...
    def __radd__(self, other: _Value) -> _Expr: ...
    def __rsub__(self, other: _Value) -> _Expr: ...
    def __rmul__(self, other: _Value) -> _Expr: ...
    def __rtruediv__(self, other: _Value) -> _Expr: ...
    def __rfloordiv__(self, other: _Value) -> _Expr: ...
    def __rmod__(self, other: _Value) -> _Expr: ...
    def __rpow__(self, other: _Value) -> _Expr: ...
    def __rmatmul__(self, other: _Value) -> _Expr: ...
    def __rand__(self, other: _Value) -> _Expr: ...
    def __ror__(self, other: _Value) -> _Expr: ...
    def __rxor__(self, other: _Value) -> _Expr: ...
    def __rlshift__(self, other: _Value) -> _Expr: ...
    def __rrshift__(self, other: _Value) -> _Expr: ...
    def __lt__(self, other: _Value) -> _Expr: ...
    def __le__(self, other: _Value) -> _Expr: ...
    def __gt__(self, other: _Value) -> _Expr: ...
    def __ge__(self, other: _Value) -> _Expr: ...

_Value: TypeAlias = _Expr | builtins.float | str | Sequence[Any] | Buffer
_Type: TypeAlias = str | type[_Expr]
_Scope: TypeAlias = Literal["global", "shared", "shared.dyn", "local"] | str
_Axis: TypeAlias = Literal["blockIdx.x", "blockIdx.y", "blockIdx.z", "threadIdx.x", "threadIdx.y", "threadIdx.z"] | str
_Format: TypeAlias = Literal["rgba8", "rgba8_srgb", "rgba16f", "rgba32f", "r32f"]
_Address: TypeAlias = Literal["clamp", "repeat", "mirror", "border"]
_Loop: TypeAlias = Iterable[_Expr]
_With: TypeAlias = AbstractContextManager[Any]
_Helper = TypeVar("_Helper", bound=Callable[..., Any])

# Functions

@overload
def prim_func(function: Callable[..., Any], /) -> Definition:
    """Marks a function of loops or kernels, for `tirc.compile`."""
@overload
def prim_func(*, private: builtins.bool = False, **ignored: Any) -> Callable[[Callable[..., Any]], Definition]:
    """Marks a function of loops or kernels. Only its own module can call a private one."""
@overload
def inline(function: _Helper, /) -> _Helper:
    """Marks a helper, which is read again at each call, and so needs no types."""
@overload
def inline(*, hygienic: builtins.bool = True) -> Callable[[_Helper], _Helper]:
    """Marks a helper. One that is not hygienic shares all its caller's names."""
macro = inline
jit = prim_func

class constexpr:
    """The type of a parameter that always has its default value."""

def func_attr(attrs: Mapping[str, Any]) -> None:
    """Sets attributes of the function, such as "global_symbol", "target", "tir.noalias" or "tirc.weights"."""
def target(target_config: str | Mapping[str, Any], host: Any = None) -> Any:
    """A target of TVM's, such as "vulkan". Its limits bind the function's kernels, and "llvm" means the CPU."""
def call_packed(name: str, *args: Any, **options: Any) -> _Expr:
    """Launches a kernel of this module. The extents of its thread axes follow its own arguments."""
tvm_call_packed = call_packed
call_ffi_kernel = call_packed
def ret(value: _Value | None = None) -> None:
    """Returns from the function, even inside a helper."""
Return = ret
def thread_return() -> None:
    """Ends this thread's part in the kernel."""

# Types

class _Number(_Expr):
    def __init__(self, *values: _Value) -> None:
        """With a value, converts it. With none, declares a symbolic size. A vector also takes its lanes."""

class handle(_Expr):
    """A pointer. `T.match_buffer` gives a parameter of this type its shape."""

    def __init__(self, dtype: _Type = ..., scope: _Scope = "global") -> None: ...
Ptr = handle

class bool(_Number):
    """True or false."""
class int8(_Number):
    """A signed integer of 8 bits, which wraps."""
class int16(_Number):
    """A signed integer of 16 bits, which wraps."""
class int32(_Number):
    """A signed integer of 32 bits, which wraps."""
class int64(_Number):
    """A signed integer of 64 bits, which wraps."""
class uint8(_Number):
    """An unsigned integer of 8 bits, which wraps."""
class uint16(_Number):
    """An unsigned integer of 16 bits, which wraps."""
class uint32(_Number):
    """An unsigned integer of 32 bits, which wraps."""
class uint64(_Number):
    """An unsigned integer of 64 bits, which wraps."""
class float16(_Number):
    """A float of 16 bits. Each operation rounds to it."""
class bfloat16(_Number):
    """A float with float32's range and 8 bits of precision."""
class float32(_Number):
    """A float of 32 bits, which a bare literal such as 0.5 is."""
class float64(_Number):
    """A float of 64 bits."""
class _Vector(_Number):
    """A vector. It has as many lanes as follow the x in its name, which may be any number up to 64."""

boolean = bool
i8 = int8
i16 = int16
i32 = int32
i64 = int64
u8 = uint8
u16 = uint16
u32 = uint32
u64 = uint64
f16 = float16
bf16 = bfloat16
f32 = float32
f64 = float64
boolx2 = _Vector
boolx3 = _Vector
boolx4 = _Vector
boolx8 = _Vector
boolx16 = _Vector
int8x2 = _Vector
int8x3 = _Vector
int8x4 = _Vector
int8x8 = _Vector
int8x16 = _Vector
int16x2 = _Vector
int16x3 = _Vector
int16x4 = _Vector
int16x8 = _Vector
int16x16 = _Vector
int32x2 = _Vector
int32x3 = _Vector
int32x4 = _Vector
int32x8 = _Vector
int32x16 = _Vector
int64x2 = _Vector
int64x3 = _Vector
int64x4 = _Vector
int64x8 = _Vector
int64x16 = _Vector
uint8x2 = _Vector
uint8x3 = _Vector
uint8x4 = _Vector
uint8x8 = _Vector
uint8x16 = _Vector
uint16x2 = _Vector
uint16x3 = _Vector
uint16x4 = _Vector
uint16x8 = _Vector
uint16x16 = _Vector
uint32x2 = _Vector
uint32x3 = _Vector
uint32x4 = _Vector
uint32x8 = _Vector
uint32x16 = _Vector
uint64x2 = _Vector
uint64x3 = _Vector
uint64x4 = _Vector
uint64x8 = _Vector
uint64x16 = _Vector
float16x2 = _Vector
float16x3 = _Vector
float16x4 = _Vector
float16x8 = _Vector
float16x16 = _Vector
bfloat16x2 = _Vector
bfloat16x3 = _Vector
bfloat16x4 = _Vector
bfloat16x8 = _Vector
bfloat16x16 = _Vector
float32x2 = _Vector
float32x3 = _Vector
float32x4 = _Vector
float32x8 = _Vector
float32x16 = _Vector
float64x2 = _Vector
float64x3 = _Vector
float64x4 = _Vector
float64x8 = _Vector
float64x16 = _Vector

def var(dtype: _Type = "int32") -> _Expr:
    """Declares a symbolic size, which takes its value from the shapes of the tensors passed."""
def Var(name: str, dtype: _Type = "int32") -> _Expr:
    """Declares a symbolic size. The name that it is assigned to is the one that counts."""
SizeVar = Var
size_var = Var
def buffer_var(dtype: _Type, scope: _Scope) -> handle:
    """Declares a pointer."""

# Buffers

class Buffer:
    """A dense, row-major tensor, as a parameter's type. A string in `shape` names a symbolic size.

    With `format` it is an image. With `data` it is a view of other storage.
    """

    shape: tuple[_Expr, ...]
    strides: tuple[_Expr, ...]
    elem_offset: _Expr
    dtype: str
    data: handle
    def __init__(
        self,
        shape: _Value,
        dtype: _Type = "float32",
        data: Any = None,
        strides: Sequence[_Value] = (),
        elem_offset: _Value = 0,
        scope: _Scope = "global",
        *,
        format: _Format = ...,
        **options: Any,
    ) -> None: ...
    def __getitem__(self, indices: Any) -> _Expr: ...
    def __setitem__(self, indices: Any, value: _Value) -> None: ...
    def __len__(self) -> builtins.int: ...
    def __matmul__(self, other: _Value) -> _Expr: ...
    def view(self, *shape_or_dtype: _Value | _Type) -> Buffer:
        """The same storage with another shape, in which one extent may be -1, or with another type."""
    def permute(self, *axes: builtins.int) -> Buffer:
        """The same storage with its axes in another order."""
    def level(self, index: _Value) -> Buffer:
        """One mip level of an image."""
    def vload(self, begin: Sequence[_Value], dtype: _Type = ..., predicate: _Value = True) -> _Expr:
        """Loads the lanes for which `predicate` holds."""
    def vstore(self, begin: Sequence[_Value], value: _Value, predicate: _Value = True) -> None:
        """Stores the lanes for which `predicate` holds."""
buffer = Buffer

def match_buffer(
    param: Any, shape: _Value = ..., dtype: _Type = "float32", *, format: _Format = ..., **options: Any
) -> Buffer:
    """Gives a handle parameter its shape and type, or names a region of a buffer."""
def alloc_buffer(
    shape: _Value,
    dtype: _Type = "float32",
    *,
    scope: _Scope = "global",
    strides: Sequence[_Value] = (),
    format: _Format = ...,
    **options: Any,
) -> Buffer:
    """Allocates a buffer, which has no value until it is written. A shared one belongs to a workgroup, and a local one
    to a thread."""
sblock_alloc_buffer = alloc_buffer
def alloc_shared(shape: _Value, dtype: _Type = "float32", **options: Any) -> Buffer:
    """Allocates a buffer that the threads of a workgroup share. It needs no barriers."""
def alloc_local(shape: _Value, dtype: _Type = "float32", **options: Any) -> Buffer:
    """Allocates a buffer for each thread."""
def decl_buffer(
    shape: _Value,
    dtype: _Type = "float32",
    data: Any = None,
    strides: Sequence[_Value] = (),
    elem_offset: _Value = 0,
    scope: _Scope = "global",
    **options: Any,
) -> Buffer:
    """A view of the storage at `data`. Without that, it allocates."""
buffer_decl = decl_buffer
def local_scalar(dtype: _Type = "float32") -> _Expr:
    """A variable of each thread's own."""
def shared_scalar(dtype: _Type = "float32") -> _Expr:
    """A variable that a workgroup shares."""
def decl_scalar(dtype: _Type, data: handle, scope: _Scope = "global", elem_offset: _Value = 0) -> _Expr:
    """A variable that is one element of the storage at `data`."""
def allocate(extents: _Value, dtype: _Type, scope: _Scope = "global", **options: Any) -> Any:
    """Allocates plain storage, for `T.decl_buffer` to view."""
def allocate_const(data: Sequence[_Value], dtype: _Type, extents: _Value) -> Any:
    """Storage that holds these values, for `T.decl_buffer` to view."""
def address_of(value: _Value) -> handle:
    """The address of a buffer's element, for an atomic, a view or a call."""
def buffer_store(buffer: Buffer, value: _Value, indices: Sequence[_Value]) -> None:
    """The same as `buffer[indices] = value`."""
def len(value: Buffer | Sequence[Any] | _Expr) -> _Expr:
    """The length of a list, the lanes of a vector, or a buffer's first extent."""
def sample(
    image: Buffer,
    u: _Value,
    v: _Value = ...,
    *,
    filter: Literal["linear", "nearest"] = "linear",
    address: _Address | tuple[_Address, _Address] = "clamp",
    lod: _Value = 0,
    precise: builtins.bool = False,
) -> _Expr:
    """The image's channels at (u, v), which run from 0 to 1 across it and down it. `precise` never uses the device's
    sampler."""

# Loops

def serial(start: _Value, stop: _Value = ..., step: _Value = 1, *, dtype: _Type = ..., **options: Any) -> _Loop:
    """A loop like `range`. tirc shares its iterations among threads where that keeps its meaning."""
cooperative = serial
def parallel(start: _Value, stop: _Value = ..., step: _Value = 1, *, dtype: _Type = ..., **options: Any) -> _Loop:
    """A loop whose iterations are independent, on the author's word. The reference executor checks that."""
def vectorized(start: _Value, stop: _Value = ..., step: _Value = 1, *, dtype: _Type = ..., **options: Any) -> _Loop:
    """A loop whose iterations become the lanes of vectors."""
def unroll(start: _Value, stop: _Value = ..., step: _Value = 1, *, dtype: _Type = ..., **options: Any) -> _Loop:
    """A loop to unroll, unless the kernel would grow past its limit."""
def grid(*extents: _Value, dtype: _Type = ...) -> Iterable[Any]:
    """Nested loops, one for each extent: `for i, j in T.grid(m, n)`."""
def break_loop() -> None:
    """Leaves the loop, even from inside a helper."""
def continue_loop() -> None:
    """Goes to the loop's next iteration, even from inside a helper."""
class Range:
    """The integers from `begin` up to `end`, as the domain of a block's axis."""

    def __init__(self, begin: _Value, end: _Value) -> None: ...
    @staticmethod
    def from_min_extent(begin: _Value, extent: _Value) -> Range:
        """The `extent` integers from `begin`."""

# Threads

def thread_binding(start: _Value, stop: _Value = ..., thread: _Axis = ..., **options: Any) -> _Loop:
    """A loop whose iterations are threads or workgroups: `for i in T.thread_binding(64, thread="threadIdx.x")`."""
def launch_thread(thread: _Axis | _Expr, extent: _Value) -> Any:
    """Binds the rest of the block, or of the `with`, to a thread axis, and gives the index."""
def env_thread(thread: _Axis) -> _Expr:
    """Names a thread axis, for `T.launch_thread`."""
def cta_id(extents: Sequence[_Value]) -> Any:
    """Launches workgroups along up to three axes, and gives their indices."""
def thread_id(extents: Sequence[_Value]) -> Any:
    """Launches a workgroup's threads along up to three axes, and gives their indices."""
def warp_id(extents: Sequence[_Value]) -> _Expr:
    """Launches this many warps of 32 threads, and gives the warp's index."""
def lane_id(extents: Sequence[_Value]) -> _Expr:
    """The thread's position in its warp of 32."""
def device_entry() -> _With:
    """Makes the rest of the block a kernel."""
def attr(node: Any, attr_key: str = ..., value: Any = ...) -> _With:
    """An attribute of the statements that follow. tirc reads "thread_extent", "virtual_thread", "reduce_scope" and
    "target"."""
def iter_var(v: _Value, dom: Range | None, iter_type: str, thread_tag: _Axis) -> Any:
    """The variable and the axis for the attribute "thread_extent"."""
def tvm_storage_sync(storage_scope: Literal["shared", "shared.dyn", "warp"]) -> None:
    """A barrier. Shared memory needs none, but threads that meet in a global buffer may."""
def comm_reducer(combiner: Callable[..., Any], identity: Sequence[_Value]) -> Any:
    """A way to combine values across threads. The lambda has two parameters for each identity."""
def tvm_thread_allreduce(count: _Value, *values_condition_results_threads: Any) -> None:
    """Combines values across threads, with the reducer of the attribute "reduce_scope" around it."""
def thread_allreduce(reducer: Any, values: Sequence[_Value], threads: Sequence[_Value]) -> Any:
    """Combines values across these threadIdx axes, and gives every thread the totals."""
def tvm_warp_shuffle(mask: _Value, value: _Value, lane: _Value, width: _Value, warp_size: _Value, /) -> _Expr:
    """The value of that lane, within each `width` threads of a warp."""
def tvm_warp_shuffle_up(mask: _Value, value: _Value, delta: _Value, width: _Value, warp_size: _Value, /) -> _Expr:
    """The value from `delta` lanes below, or its own if there is none, within each `width` threads of a warp."""
def tvm_warp_shuffle_down(mask: _Value, value: _Value, delta: _Value, width: _Value, warp_size: _Value, /) -> _Expr:
    """The value from `delta` lanes above, or its own if there is none, within each `width` threads of a warp."""
def tvm_warp_shuffle_xor(mask: _Value, value: _Value, bits: _Value, width: _Value, warp_size: _Value, /) -> _Expr:
    """The value of the lane whose number differs in these bits, within each `width` threads of a warp."""
def tvm_warp_activemask() -> _Expr:
    """A mask of all lanes, for the shuffles."""
def warp_lane(warp_size: _Value, /) -> _Expr:
    """The thread's position in a warp of this many consecutive threads."""
def warp_shuffle(value: _Value, lane: _Value, warp_size: _Value, /) -> _Expr:
    """The value of that lane, in a warp of this many consecutive threads."""
def subgroup_id() -> _Expr:
    """The index of this thread's subgroup in the workgroup."""
def subgroup_lane() -> _Expr:
    """The thread's position in its subgroup."""
def subgroup_count() -> _Expr:
    """The number of subgroups in the workgroup."""
def subgroup_elect() -> _Expr:
    """Whether this is the first of the subgroup's threads that come here."""
def subgroup_shuffle(value: _Value, lane: _Value, /) -> _Expr:
    """The value of that thread of the subgroup."""
def subgroup_ballot(condition: _Value, lane: builtins.int = ...) -> _Expr:
    """A uint32x4 with one bit for each thread of the subgroup, or one lane of it."""
def subgroup_add(x: _Value, /) -> _Expr:
    """The sum over the subgroup. A sum of bools counts them."""
def subgroup_mul(x: _Value, /) -> _Expr:
    """The product over the subgroup."""
def subgroup_min(x: _Value, /) -> _Expr:
    """The least over the subgroup."""
def subgroup_max(x: _Value, /) -> _Expr:
    """The greatest over the subgroup."""
def subgroup_inclusive_add(x: _Value, /) -> _Expr:
    """The sum over the subgroup's threads up to this one."""
def subgroup_exclusive_add(x: _Value, /) -> _Expr:
    """The sum over the subgroup's threads before this one."""

# Atomics

def atomic_add(address: handle, value: _Value, /) -> _Expr:
    """Adds to the element at `T.address_of(...)`, and gives its earlier value."""
def atomic_min(address: handle, value: _Value, /) -> _Expr:
    """Lowers the element to `value`, and gives its earlier value."""
def atomic_max(address: handle, value: _Value, /) -> _Expr:
    """Raises the element to `value`, and gives its earlier value."""
def atomic_and(address: handle, value: _Value, /) -> _Expr:
    """Clears the bits of the element that `value` lacks, and gives its earlier value."""
def atomic_or(address: handle, value: _Value, /) -> _Expr:
    """Sets bits of the element, and gives its earlier value."""
def atomic_xor(address: handle, value: _Value, /) -> _Expr:
    """Flips bits of the element, and gives its earlier value."""
def atomic_exch(address: handle, value: _Value, /) -> _Expr:
    """Replaces the element, and gives its earlier value."""
def atomic_cas(address: handle, expected: _Value, value: _Value, /) -> _Expr:
    """Replaces the element if it is as expected, and gives its earlier value."""

# Blocks

def sblock(name: str = "", **options: Any) -> _With:
    """A block, in a `with`. It starts by binding its axes with `T.axis`."""
block = sblock
def init() -> _With:
    """In a `with`, what a block does at the first step of its reduce axes."""
def where(predicate: _Value) -> None:
    """Runs the block only where this holds."""
class axis:
    """Binds the axes of a block to the loops around it."""

    @staticmethod
    def spatial(dom: _Value | Range, binding: _Value, dtype: _Type = ...) -> _Expr:
        """An axis whose steps are independent."""
    @staticmethod
    def reduce(dom: _Value | Range, binding: _Value, dtype: _Type = ...) -> _Expr:
        """An axis whose steps are combined. If it is bound to threads, they are combined across those."""
    @staticmethod
    def opaque(dom: _Value | Range, binding: _Value, dtype: _Type = ...) -> _Expr:
        """An axis of which nothing is promised."""
    @staticmethod
    def remap(kinds: str, bindings: Sequence[_Value], dtype: _Type = ...) -> Any:
        """One axis for each loop variable: "S" for a spatial one, and "R" for a reduce one."""
    S = spatial
    R = reduce
    scan = opaque

def reads(*annotation: Any, **options: Any) -> Any:
    """An annotation for TVM, which tirc passes over."""
writes = reads
block_attr = reads
sblock_attr = reads
realize = reads
prefetch = reads
preflattened_buffer = reads
func_name = reads

# Statements and bindings

def evaluate(value: _Value) -> None:
    """Evaluates an expression for its effect."""
def Assert(condition: _Value, message: str = "") -> _With:
    """The same as `assert`. If it does not hold, the call fails with the message."""
def assume(cond: _Value) -> None:
    """A fact that the compiler may rely on."""
def print_line(format: str, *values: _Value) -> None:
    """Prints numbers in the `{}` fields of a format. `print` becomes this."""
def bind(value: _Value, type_annotation: _Type = ..., *, var: _Expr = ...) -> Any:
    """Names a value, which is computed once."""
Bind = bind
LetStmt = bind
def Let(expr: _Value, where: Mapping[Any, _Value]) -> _Expr:
    """An expression, with values for its variables."""
let: Any
"""As the annotation `T.let[type]`, or as `T.let(v, value)`, names a value that never changes."""
def meta_var(value: Any) -> Any:
    """Keeps a value in Python, so that it is read again at each use."""
def likely(value: _Value) -> _Expr:
    """The value itself. tirc passes over the hint."""
tvm_thread_invariant = likely
def unchecked(value: _Value) -> _Expr:
    """A constant index that may be out of range."""

# Conversions

def cast(value: _Value, dtype: _Type) -> _Expr:
    """Converts a value. A float becomes an integer by truncating and saturating, and NaN becomes 0."""
def Cast(dtype: _Type, value: _Value) -> _Expr:
    """The same as `T.cast`, with the type first."""
def reinterpret(dtype: _Type, value: _Value) -> _Expr:
    """The same bits as another type of the same size."""
def const(value: _Value, dtype: _Type = ...) -> _Expr:
    """A constant of this type."""
def IntImm(dtype: _Type, value: _Value) -> _Expr:
    """The same as `T.const`, with the type first."""
FloatImm = IntImm
def int(x: _Value, /) -> _Expr:
    """Truncates to int32, or to int64 for a value of 64 bits."""
def float(x: _Value, /) -> _Expr:
    """Makes a float32 of an integer, and leaves a float as it is."""
def pack_half(x: _Value, /) -> _Expr:
    """The bits of the nearest float16 to a float32, in a uint32."""
def unpack_half(x: _Value, /) -> _Expr:
    """The float32 for the bits of a float16."""
def min_value(dtype: _Type) -> _Expr:
    """The lowest finite value of a type."""
def max_value(dtype: _Type) -> _Expr:
    """The highest finite value of a type."""
def infinity(dtype: _Type) -> _Expr:
    """The infinity of a float type."""

# Choice and logic

def if_then_else(condition: _Value, if_true: _Value, if_false: _Value, /) -> _Expr:
    """Evaluates only the arm that is chosen, so it can guard a load, a division or a call."""
def Select(condition: _Value, if_true: _Value, if_false: _Value, /) -> _Expr:
    """Chooses a value. It runs the calls and atomics of both arms, but makes no load out of range."""
def all(*conditions: _Value) -> _Expr:
    """Whether all hold. It stops at the first that does not."""
And = all
def any(*conditions: _Value) -> _Expr:
    """Whether any holds. It stops at the first that does."""
Or = any
def Not(x: _Value, /) -> _Expr:
    """`not x`."""
def EQ(x: _Value, y: _Value, /) -> _Expr:
    """`x == y`."""
def NE(x: _Value, y: _Value, /) -> _Expr:
    """`x != y`, which is false for NaN."""
def LT(x: _Value, y: _Value, /) -> _Expr:
    """`x < y`."""
def LE(x: _Value, y: _Value, /) -> _Expr:
    """`x <= y`."""
def GT(x: _Value, y: _Value, /) -> _Expr:
    """`x > y`."""
def GE(x: _Value, y: _Value, /) -> _Expr:
    """`x >= y`."""

# Arithmetic

def Add(x: _Value, y: _Value, /) -> _Expr:
    """`x + y`."""
def Sub(x: _Value, y: _Value, /) -> _Expr:
    """`x - y`."""
def Mul(x: _Value, y: _Value, /) -> _Expr:
    """`x * y`."""
def truncdiv(x: _Value, y: _Value, /) -> _Expr:
    """The quotient. For integers it is rounded toward zero."""
Div = truncdiv
div = truncdiv
def truncmod(x: _Value, y: _Value, /) -> _Expr:
    """The remainder of `T.truncdiv`, which has the sign of x."""
Mod = truncmod
def floordiv(x: _Value, y: _Value, /) -> _Expr:
    """`x // y`, rounded toward minus infinity."""
FloorDiv = floordiv
indexdiv = floordiv
def floormod(x: _Value, y: _Value, /) -> _Expr:
    """`x % y`, which has the sign of y."""
FloorMod = floormod
indexmod = floormod
def ceildiv(x: _Value, y: _Value, /) -> _Expr:
    """`(x + y - 1) // y`."""
def mul_hi(x: _Value, y: _Value, /) -> _Expr:
    """The high half of the integers' product at twice their width."""
def min(*values: _Value) -> _Expr:
    """The least. Of two, it is the second if either is NaN."""
Min = min
def max(*values: _Value) -> _Expr:
    """The greatest. Of two, it is the second if either is NaN."""
Max = max
def abs(x: _Value, /) -> _Expr:
    """The magnitude."""
fabs = abs
def fma(x: _Value, y: _Value, z: _Value, /) -> _Expr:
    """`x * y + z`, which the device may round once."""
def q_multiply_shift(x: _Value, y: _Value, q: _Value, s: _Value, /) -> _Expr:
    """`x * y * 2**s` as the nearest int32, where y has q bits after the point."""
def q_multiply_shift_per_axis(
    x: _Value, y: _Value, left: _Value, right: _Value, q: _Value, shifts_left: _Value, shifts_right: _Value, /
) -> _Expr:
    """The same as `T.q_multiply_shift`, with a shift for each direction."""

# Bits

def bitwise_and(x: _Value, y: _Value, /) -> _Expr:
    """`x & y`."""
def bitwise_or(x: _Value, y: _Value, /) -> _Expr:
    """`x | y`."""
def bitwise_xor(x: _Value, y: _Value, /) -> _Expr:
    """`x ^ y`."""
def shift_left(x: _Value, y: _Value, /) -> _Expr:
    """`x << y`. The count is taken modulo the width."""
def shift_right(x: _Value, y: _Value, /) -> _Expr:
    """`x >> y`. The count is taken modulo the width."""
def byte_dot(x: _Value, y: _Value, /) -> _Expr:
    """The dot product of two 32-bit words, each as four bytes with the word's signedness."""
def mixed_byte_dot(x: _Value, y: _Value, /) -> _Expr:
    """The dot product of four unsigned bytes and four signed ones, each in a word."""
def bitwise_not(x: _Value, /) -> _Expr:
    """`~x`."""
def popcount(x: _Value, /) -> _Expr:
    """The number of bits that are set."""
def clz(x: _Value, /) -> _Expr:
    """The number of zeros above the highest bit that is set."""
def dp4a(x: _Value, y: _Value, total: _Value = 0, /) -> _Expr:
    """Adds to an int32 the dot product of two sets of four 8-bit integers."""

# Math. docs/language.md gives the accuracy of each

def isnan(x: _Value, /) -> _Expr:
    """Whether it is NaN."""
def isinf(x: _Value, /) -> _Expr:
    """Whether it is an infinity."""
def isfinite(x: _Value, /) -> _Expr:
    """Whether it is neither NaN nor an infinity."""
def floor(x: _Value, /) -> _Expr:
    """Rounds down."""
def ceil(x: _Value, /) -> _Expr:
    """Rounds up."""
def trunc(x: _Value, /) -> _Expr:
    """Rounds toward zero."""
def round(x: _Value, /) -> _Expr:
    """Rounds to the nearest, and a tie to the even number."""
nearbyint = round
def sqrt(x: _Value, /) -> _Expr:
    """The square root."""
def rsqrt(x: _Value, /) -> _Expr:
    """`1 / sqrt(x)`."""
def exp(x: _Value, /) -> _Expr:
    """`e**x`."""
def exp2(x: _Value, /) -> _Expr:
    """`2**x`."""
def exp10(x: _Value, /) -> _Expr:
    """`10**x`."""
def expm1(x: _Value, /) -> _Expr:
    """`e**x - 1`, which is accurate near 0."""
def log(x: _Value, /) -> _Expr:
    """The natural logarithm."""
def log2(x: _Value, /) -> _Expr:
    """The logarithm to base 2."""
def log10(x: _Value, /) -> _Expr:
    """The logarithm to base 10."""
def log1p(x: _Value, /) -> _Expr:
    """`log(1 + x)`, which is accurate near 0."""
def sin(x: _Value, /) -> _Expr:
    """The sine of an angle in radians."""
def cos(x: _Value, /) -> _Expr:
    """The cosine of an angle in radians."""
def tan(x: _Value, /) -> _Expr:
    """The tangent of an angle in radians."""
def asin(x: _Value, /) -> _Expr:
    """The inverse sine."""
def acos(x: _Value, /) -> _Expr:
    """The inverse cosine."""
def atan(x: _Value, /) -> _Expr:
    """The inverse tangent."""
def sinh(x: _Value, /) -> _Expr:
    """The hyperbolic sine."""
def cosh(x: _Value, /) -> _Expr:
    """The hyperbolic cosine."""
def tanh(x: _Value, /) -> _Expr:
    """The hyperbolic tangent."""
def asinh(x: _Value, /) -> _Expr:
    """The inverse hyperbolic sine."""
def acosh(x: _Value, /) -> _Expr:
    """The inverse hyperbolic cosine."""
def atanh(x: _Value, /) -> _Expr:
    """The inverse hyperbolic tangent."""
def erf(x: _Value, /) -> _Expr:
    """The error function."""
def sigmoid(x: _Value, /) -> _Expr:
    """`1 / (1 + exp(-x))`."""
def pow(x: _Value, y: _Value, /) -> _Expr:
    """`x**y`. A constant whole power up to 8 is multiplied out."""
power = pow
def fmod(x: _Value, y: _Value, /) -> _Expr:
    """The remainder that has the sign of x."""
def hypot(x: _Value, y: _Value, /) -> _Expr:
    """`sqrt(x * x + y * y)`, without overflow on the way."""
def copysign(x: _Value, y: _Value, /) -> _Expr:
    """The magnitude of x with the sign of y."""
def nextafter(x: _Value, y: _Value, /) -> _Expr:
    """The float next to x in the direction of y."""
def ldexp(x: _Value, y: _Value, /) -> _Expr:
    """`x * 2**y`."""
def atan2(y: _Value, x: _Value, /) -> _Expr:
    """The angle of the point (x, y)."""
def native_sqrt(x: _Value, /) -> _Expr:
    """The device's own `sqrt`, with only the accuracy that Vulkan promises."""
def native_rsqrt(x: _Value, /) -> _Expr:
    """The device's own `rsqrt`, with only the accuracy that Vulkan promises."""
def native_exp2(x: _Value, /) -> _Expr:
    """The device's own `exp2`, with only the accuracy that Vulkan promises."""
def native_log2(x: _Value, /) -> _Expr:
    """The device's own `log2`, with only the accuracy that Vulkan promises."""
def native_sin(x: _Value, /) -> _Expr:
    """The device's own `sin`, with only the accuracy that Vulkan promises."""
def native_cos(x: _Value, /) -> _Expr:
    """The device's own `cos`, with only the accuracy that Vulkan promises."""
def precise_add(x: _Value, y: _Value, /) -> _Expr:
    """`x + y`, which a driver may not fuse or reorder."""
def precise_sub(x: _Value, y: _Value, /) -> _Expr:
    """`x - y`, which a driver may not fuse or reorder."""
def precise_mul(x: _Value, y: _Value, /) -> _Expr:
    """`x * y`, which a driver may not fuse or reorder."""
def call_pure_extern(dtype: _Type, name: str, *args: Any) -> _Expr:
    """Calls a function of the module, or an intrinsic by its name in C or TVM, such as "expf" or "atomicAdd"."""
call_extern = call_pure_extern
call_intrin = call_pure_extern
def call_spirv_pure_glsl450(dtype: _Type, instruction: builtins.int, *args: _Value) -> _Expr:
    """Calls a math function by its number in GLSL.std.450."""

# Vectors, and the functions of shaders

def vector(*parts: _Value) -> _Expr:
    """A vector of the lanes of these scalars, vectors and lists."""
def Ramp(base: _Value, stride: _Value, lanes: builtins.int, /) -> _Expr:
    """The vector base, base + stride, and so on."""
ramp = Ramp
def Broadcast(value: _Value, lanes: builtins.int, /) -> _Expr:
    """A vector with this value in every lane."""
broadcast = Broadcast
def Shuffle(vectors: Sequence[_Value], positions: Sequence[builtins.int], /) -> _Expr:
    """The lanes at these positions, counted through all the vectors."""
shuffle = Shuffle
def lane(vector: _Value, position: builtins.int, /) -> _Expr:
    """One lane."""
def vectorlow(dtype: _Type, vector: _Value, /) -> _Expr:
    """The first half of the lanes."""
def vectorhigh(dtype: _Type, vector: _Value, /) -> _Expr:
    """The second half of the lanes."""
def vectorcombine(dtype: _Type, first: _Value, second: _Value, /) -> _Expr:
    """The lanes of both."""
def clamp(x: _Value, low: _Value, high: _Value, /) -> _Expr:
    """`min(max(x, low), high)`."""
def mix(x: _Value, y: _Value, a: _Value, /) -> _Expr:
    """`x * (1 - a) + y * a`. For a bool, it is y where that holds."""
def step(edge: _Value, x: _Value, /) -> _Expr:
    """0 if `x < edge`, and otherwise 1."""
def smoothstep(low: _Value, high: _Value, x: _Value, /) -> _Expr:
    """Rises smoothly from 0 at `low` to 1 at `high`."""
def fract(x: _Value, /) -> _Expr:
    """`x - floor(x)`."""
def sign(x: _Value, /) -> _Expr:
    """1, 0 or -1. It is 0 for NaN."""
def length(x: _Value, /) -> _Expr:
    """`sqrt(dot(x, x))`."""
def normalize(x: _Value, /) -> _Expr:
    """`x / length(x)`, which is NaN for a zero vector."""
def dot(x: _Value, y: _Value, /) -> _Expr:
    """The sum of the lanes' products, or with a matrix `x @ y`."""
def cross(x: _Value, y: _Value, /) -> _Expr:
    """The cross product of vectors of three lanes."""
def distance(x: _Value, y: _Value, /) -> _Expr:
    """`length(x - y)`."""
def reflect(x: _Value, normal: _Value, /) -> _Expr:
    """`x - 2 * dot(normal, x) * normal`."""

# Tiles and matrices

class _Tile: ...

def tile(
    element: _Value, rows: _Value, columns: _Value, *, down: Sequence[_Value] = ..., across: Sequence[_Value] = ...
) -> _Tile:
    """A matrix within a buffer, which starts at this element. `down` and `across` have a step for each index."""
def tile_fill(c: _Tile, value: _Value, /) -> None:
    """Sets each element of c."""
def tile_copy(c: _Tile, a: _Tile, /) -> None:
    """Copies a to c."""
def tile_mul_add(c: _Tile, a: _Tile, b: _Tile, /) -> None:
    """`c += a @ b`."""
def tile_byte_mul_add(c: _Tile, a: _Tile, b: _Tile, /) -> None:
    """`c += a @ b`, where each int32 of a holds four unsigned bytes, and each of b four signed ones."""
def tile_gather_mul_add(c: _Tile, a: _Tile, b: _Tile, rows: _Tile, /) -> None:
    """A convolution: `rows` picks a row of a for each pixel and each tap."""
def tile_depthwise_mul_add(c: _Tile, a: _Tile, b: _Tile, rows: _Tile, /) -> None:
    """A depthwise convolution: `rows` picks a row of a for each pixel and each tap."""
def tile_unpack_mul_add(
    c: _Tile, a: _Tile, packed: _Tile, scales: _Tile, fields: _Value, group: _Value, zero: _Value, scaling: _Value, /
) -> None:
    """`c += a @ b`, where b is packed in fields of 4 or 8 bits, with a scale for each group."""
def tvm_fill_fragment(fragments: handle, m: _Value, n: _Value, k: _Value, index: _Value, value: _Value, /) -> None:
    """Sets each element of a fragment, in a buffer of a `wmma` scope."""
def tvm_load_matrix_sync(
    fragments: handle,
    m: _Value,
    n: _Value,
    k: _Value,
    index: _Value,
    address: handle,
    stride: _Value,
    layout: Literal["row_major", "col_major"],
    /,
) -> None:
    """Loads a fragment from memory."""
def tvm_store_matrix_sync(
    fragments: handle,
    m: _Value,
    n: _Value,
    k: _Value,
    index: _Value,
    address: handle,
    stride: _Value,
    layout: Literal["row_major", "col_major"],
    /,
) -> None:
    """Stores a fragment to memory."""
def tvm_mma_sync(
    d: handle, d_index: _Value, a: handle, a_index: _Value, b: handle, b_index: _Value, c: handle, c_index: _Value, /
) -> None:
    """`d = a @ b + c`, of fragments."""
def tvm_access_ptr(ptype: Any, data: handle, offset: _Value, extent: _Value, rw_mask: _Value) -> handle:
    """The address of a matrix in memory, for loading or storing a fragment."""
def type_annotation(dtype: _Type) -> Any:
    """The type of the elements, for `T.tvm_access_ptr`."""

# What passes print, and the parser reads back

def matrix_fill(*operands: _Value) -> None:
    """An operation on a cooperative matrix, as the pass `lower-matrices` prints it."""
matrix_load = matrix_fill
matrix_store = matrix_fill
matrix_mul_add = matrix_fill
def decode_texel(*operands: _Value) -> _Expr:
    """A step of loading, storing or sampling an image, as the passes over images print it."""
encode_texel = decode_texel
filtered = decode_texel
image_sample = decode_texel
image_fetch = decode_texel
image_read = decode_texel
image_write = decode_texel
