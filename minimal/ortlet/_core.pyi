"""The native half of ortlet. Private."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Generic, ParamSpec, Protocol, TypeAlias, TypedDict, TypeVar, final

from typing_extensions import Buffer

from ortlet.base.dtype import DType

MAX_RANK: int
UNDECIDED: int
REJECTED: int
ACCEPTED: int
FIRST_STATE: int
END_OF_TEXT: int

def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]: ...
def crc32(source: Buffer, crc: int = 0) -> int:
    """zlib's."""

class FileImage:
    """The parts of a file that are wanted, in private memory. A subclass has `read_into` and `changed`."""

    def __init__(self, size: int, sparse: bool = False) -> None:
        """One that is `sparse` may never be read: it takes small pages, and none in advance."""
    def __len__(self) -> int: ...
    def __getitem__(self, part: slice, /) -> memoryview:
        """These bytes then stay in memory."""
    def __bytes__(self) -> bytes: ...
    @property
    def crc(self) -> int | None:
        """Of the bytes that the first `load` went over."""
    def load(self, start: int, stop: int, wanted: list[Tensor]) -> None:
        """Brings weights into memory. The first call takes the file from `start` to `stop` as it is now for the truth:
        whatever is read later must match, or `changed()` is raised."""

def place_in_image(tensor: Tensor) -> tuple[FileImage, int] | None:
    """The image that it is a view of, and where its first element lies there."""

class ComputedImage(FileImage):
    """The image of one tensor that no file has."""

    def fill(self, source: Tensor, spent: list[Tensor]) -> Tensor:
        """Takes dense floats, once. Returns their copy, which leaves memory when it is packed. The weights from a file
        that they were made of leave it now."""

@final
class FlatBuffer:
    """The bytes of a FlatBuffer. Following a bad offset, or the same ones without end, raises InvalidGraph."""

    def __init__(self, source: Buffer | FileImage) -> None: ...
    def root(self) -> Table: ...
    def tensor(self, start: int, length: int, dtype: DType, shape: Sequence[int]) -> Tensor:
        """As `Table.weight`, of bytes that are no vector."""

@final
class Table:
    """A table, whose fields are named by slot number. An absent string or vector reads as empty."""

    @property
    def position(self) -> int:
        """Where it lies in the file. Several fields may refer to one table."""
    def has(self, slot: int) -> bool: ...
    def scalar(self, slot: int, dtype: DType, default: int = 0) -> Any: ...
    def scalars(self, slot: int, dtype: DType) -> tuple[Any, ...]: ...
    def bytes(self, slot: int, itemsize: int = 1) -> memoryview: ...
    def weight(self, slot: int, dtype: DType, shape: Sequence[int]) -> Tensor:
        """A vector of bytes as a tensor. If it is large, a FileImage need not hold it until it is used."""
    def string(self, slot: int) -> str:
        """Bytes that are not UTF-8 are kept as surrogate escapes."""
    def strings(self, slot: int) -> tuple[str, ...]: ...
    def table(self, slot: int) -> Table | None: ...
    def tables(self, slot: int) -> list[Table]: ...

@final
class Tensor:
    """An immutable strided view of elements that exist now (`concrete`), or that will exist when a plan runs.

    A concrete tensor of numbers has a buffer. Axes may be negative; a view that does not fit raises InvalidArgument.
    """

    @staticmethod
    def from_buffer(dtype: DType, shape: Sequence[int], source: Buffer) -> Tensor:
        """Row-major bytes, borrowed unless they are misaligned."""
    @staticmethod
    def from_values(dtype: DType, shape: Sequence[int], values: Iterable[Any]) -> Tensor:
        """Python values in row-major order, for the types that C has and for STRING and OBJECT."""
    @property
    def dtype(self) -> DType: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
    @property
    def order(self) -> tuple[int, ...]:
        """The axes from outermost to innermost in memory."""
    @property
    def rank(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def itemsize(self) -> int: ...
    @property
    def is_concrete(self) -> bool: ...
    @property
    def is_contiguous(self) -> bool: ...
    @property
    def is_deliverable(self) -> bool:
        """Whether it lies in its storage as an output may."""
    @property
    def identity(self) -> tuple[Hashable, ...]:
        """Equal for the same view of the same storage."""
    def permute(self, *axes: int) -> Tensor: ...
    def move_axis(self, source: int, target: int) -> Tensor: ...
    def slice(self, axis: int, start: int, count: int, step: int = 1) -> Tensor: ...
    def select(self, axis: int, index: int) -> Tensor:
        """One position along an axis, which is dropped."""
    def broadcast_to(self, shape: Sequence[int]) -> Tensor: ...
    def try_reshape(self, shape: Sequence[int]) -> Tensor | None:
        """None if the elements would have to move."""
    def reshape(self, *shape: int) -> Tensor:
        """For shapes that are sure to need no copy, as when axes are split. Otherwise use `Plan.reshape`."""
    def strided(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Tensor:
        """Any view of the same storage, in elements from this tensor's first."""
    def bitcast(self, dtype: DType) -> Tensor: ...
    def values(self) -> list[Any]:
        """The elements in row-major order, for the types that `from_values` takes."""
    def fill_objects(self, array: Any) -> Any:
        """Puts its strings, which must be dense, into a NumPy array of as many objects, and returns that."""
    def tobytes(self) -> bytes: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

_Data: TypeAlias = Tensor | tuple[_Data, ...] | None

# Kernels

class _KernelInfo(TypedDict):
    isa: str
    available: list[str]
    lanes: int
    panel_vectors: int

def kernel_info() -> _KernelInfo:
    """Chooses the kernels if that has not been done yet."""

def now() -> int: ...
def performance_cores() -> int: ...
def detection_count() -> int:
    """How many times this process has examined the processor."""

def best_rate(wanted_threads: int, buffer_bytes: int, seconds: float) -> float:
    """Bytes read a second from a buffer of this size or, for 0, multiply-adds a second: the best of some trials."""

def stages_of(step: Step) -> list[tuple[str, list[Tensor], Tensor, object]]:
    """The class, operands, result and origin of a sealed step, or of each of its parts. Epilogues are left out."""

# Steps. Each is described where it is defined, in cython_kernels/steps.

class _Origin(Protocol):
    """A node, or a trace of one. Errors begin with its `str`."""

    @property
    def name(self) -> str: ...

class Step:
    @property
    def cost(self) -> float: ...
    @property
    def origin(self) -> _Origin | None: ...
    @property
    def origins(self) -> list[_Origin | None]:
        """Its own origin, and those of the work that was fused into it."""
    @property
    def description(self) -> str: ...

@final
class ElementwiseStep(Step): ...

@final
class TiledFusionStep(Step): ...

@final
class ParallelGroupStep(Step): ...

@final
class CopyStep(Step):
    def __init__(self, x: Tensor, y: Tensor) -> None: ...

class GemmStep(Step):
    def __init__(self, a: Tensor, w: Tensor, c: Tensor, depth_rank: int = 1) -> None: ...

@final
class DistanceStep(Step):
    def __init__(self, x: Tensor, w: Tensor, y: Tensor) -> None: ...

@final
class PreciseDotStep(Step):
    def __init__(self, a: Tensor, b: Tensor, y: Tensor) -> None: ...

@final
class CouplingStep(Step):
    def __init__(self, odds: Tensor, y: Tensor) -> None: ...

@final
class GemvStep(Step):
    def __init__(self, x: Tensor, w: Tensor, y: Tensor) -> None: ...

@final
class GenericGemmStep(Step):
    def __init__(self, a: Tensor, b: Tensor, c: Tensor) -> None: ...

class WinogradStep(Step):
    def __init__(
        self,
        x: Tensor,
        w: Tensor,
        planes: Tensor,
        tap_planes: Sequence[int],
        y: Tensor,
        side: int,
        top: int,
        left: int,
        block: int,
    ) -> None: ...

@final
class NarrowWinogradStep(WinogradStep): ...

@final
class WinogradLineStep(Step):
    def __init__(
        self,
        x: Tensor,
        w: Tensor,
        planes: Tensor,
        tap_planes: Sequence[int],
        y: Tensor,
        down: Sequence[int],
        across: Sequence[int],
        block: int,
    ) -> None: ...

@final
class WinogradWeightsStep(Step):
    def __init__(self, matrix: Tensor, w: Tensor, y: Tensor, tap_planes: Sequence[int]) -> None: ...

@final
class PlaneWindowStep(Step):
    def __init__(
        self, job: str, x: Tensor, y: Tensor, down: Sequence[int], across: Sequence[int], w: Tensor | None = None
    ) -> None: ...

@final
class VolumeStep(Step):
    def __init__(
        self, x: Tensor, y: Tensor, deep: Sequence[int], down: Sequence[int], across: Sequence[int], w: Tensor
    ) -> None: ...

@final
class WindowStep(Step):
    def __init__(
        self, job: str, x: Tensor, y: Tensor, down: Sequence[int], across: Sequence[int], w: Tensor | None = None
    ) -> None: ...

@final
class ReduceStep(Step):
    def __init__(self, name: str, x: Tensor, y: Tensor) -> None: ...

@final
class SoftmaxStep(Step):
    def __init__(self, x: Tensor, y: Tensor) -> None: ...

def log_softmax_step(x: Tensor, y: Tensor) -> Step: ...

@final
class DivisorStep(Step):
    def __init__(self, x: Tensor, y: Tensor) -> None: ...

@final
class NormalizeStep(Step):
    def __init__(
        self, x: Tensor, scale: Tensor | None, bias: Tensor | None, y: Tensor, epsilon: float, centered: bool
    ) -> None: ...

@final
class CumulativeStep(Step):
    def __init__(self, name: str, x: Tensor, y: Tensor, exclusive: bool, reverse: bool) -> None: ...

@final
class ArgMaxStep(Step):
    def __init__(self, x: Tensor, y: Tensor) -> None: ...

@final
class RankStep(Step):
    def __init__(self, x: Tensor, positions: Tensor, values: Tensor, largest: bool) -> None: ...

@final
class RandomStream:
    def __init__(self, seed: int) -> None: ...

@final
class RandomStep(Step):
    def __init__(self, stream: RandomStream, y: Tensor) -> None: ...

@final
class GatherStep(Step):
    def __init__(self, x: Tensor, indices: Tensor, y: Tensor, follows: Sequence[int], wraps: bool) -> None: ...

@final
class ScatterStep(Step):
    def __init__(
        self, y: Tensor, indices: Tensor, updates: Tensor, follows: Sequence[int], wraps: bool, function: str | None
    ) -> None: ...

@final
class PositionsStep(Step):
    def __init__(self, y: Tensor, start: int, step: int) -> None: ...

@final
class AdvanceStep(Step):
    """Stacks `scanned`, and writes whether a loop goes on and, if so, its next `feeds`. One ends each iteration, and
    another comes before the first.

    `turns` pairs inputs with the results that take their place, if the segment is the whole body. Past `allowed`
    iterations, or if a scan output changes, `check` is given the first scan outputs, the present ones and the count of
    iterations. It raises, or returns how many are allowed.
    """

    def __init__(
        self,
        box: Tensor,
        condition: Tensor | None,
        scanned: Sequence[Tensor],
        goes_on: Tensor,
        feeds: Sequence[Tensor],
        turns: list[tuple[Tensor, Tensor]] | None,
        allowed: int,
        check: Callable[[list[Tensor], list[Tensor], int], int] | None,
    ) -> None: ...
    @property
    def spares(self) -> list[Tensor]:
        """Memory for the turns, which the segment must carry, as it must their results."""

def begin_loop(sources: tuple[Tensor, ...], trips: Tensor | None) -> list[Tensor]:
    """A box for `AdvanceStep`, whose feeds are then the slices of the sources, or else the iteration's number."""

def end_loop(box: Tensor) -> list[Tensor]:
    """The scan outputs, of which there are none if there was no iteration."""

@final
class CountStep(Step):
    def __init__(self, mask: Tensor, y: Tensor) -> None: ...

@final
class NonZeroStep(Step):
    def __init__(self, mask: Tensor, y: Tensor) -> None: ...

@final
class StringStep(Step):
    """A number for each string, in dense tensors of one shape. The job is one of these:

    - "find": its value in the dict that is `given`, or `otherwise`;
    - "compare": whether it equals its counterpart in the tensor that is `given`;
    - "hash": its MurmurHash3, with the seed that is `given`;
    - "match": whether its UTF-8 and END_OF_TEXT lead from FIRST_STATE to ACCEPTED through the bytearray of moves that
      is `given`. Where they lead to UNDECIDED, `otherwise(text)` decides.
    """

    def __init__(self, job: str, x: Tensor, y: Tensor, given: object, otherwise: object = None) -> None: ...

def decimal_strings(x: Tensor) -> Tensor: ...
def labelled_rows(labels: list[Any], x: Tensor) -> Tensor: ...

@final
class RoutineStep(Step):
    def __init__(
        self, name: str, inputs: tuple[Tensor, ...], results: tuple[Tensor, ...], numbers: tuple[float, ...] = ()
    ) -> None: ...

class RecurrentStep(Step):
    def __init__(
        self,
        cell: str,
        x: Tensor,
        y: Tensor,
        first: list[Tensor],
        last: list[Tensor],
        weights: list[Tensor],
        activations: list[list[Sequence[tuple[str, float, float]]]],
        reverses: list[bool],
        lengths: Tensor | None = None,
        extra: Tensor | None = None,
    ) -> None: ...

@final
class IntegerLstmStep(RecurrentStep): ...

def tree_modes(names: Sequence[str]) -> Tensor: ...

@final
class Forest:
    def __init__(
        self,
        nodes: list[Tensor],
        values: Tensor,
        members: Tensor,
        leaves: list[Tensor],
        weights: Tensor,
        targets: int,
        roots: Sequence[int] | None = None,
    ) -> None: ...
    @property
    def trees(self) -> int: ...
    @property
    def targets(self) -> int: ...
    @property
    def features(self) -> int: ...
    @property
    def tests(self) -> int:
        """The branches that are left once equal subtrees are shared and chains of equalities joined."""

@final
class TreeStep(Step):
    def __init__(self, forest: Forest, aggregate: int, x: Tensor, y: Tensor) -> None: ...

@final
class AttentionStep(Step):
    def __init__(
        self,
        plan: Recorder,
        q: Tensor,
        k: Tensor | None,
        v: Tensor | None,
        y: Tensor,
        bias: Tensor | None = None,
        horizon: int = 0,
        scale: float = 1,
        is_mask: bool = False,
        lasts: Tensor | None = None,
        window: int = 0,
        cap: float = 0,
        sinks: Tensor | None = None,
        /,
    ) -> None:
        """A `horizon` or a `window` of 0 is none."""

@final
class AppendStep(Step):
    def __init__(
        self, past: Tensor, new: Tensor, y: Tensor, lasts: Tensor | None = None, total: Tensor | None = None, /
    ) -> None: ...

def first_tokens(cache: Tensor, count: int, /) -> Tensor | None: ...

@final
class RotateStep(Step):
    def __init__(
        self, x: Tensor, cos: Tensor, sin: Tensor, places: Tensor, y: Tensor, is_interleaved: bool, /
    ) -> None: ...

def integer_kernel_info() -> tuple[DType, int, int, int, bool]:
    """The fields of `ortlet.lowering.products.integers.IntegerKernels`."""

def integer_panels_shape(runs: int, run: int, columns: int) -> tuple[int, int]:
    """How many panels the weights of one matrix make, and the bytes in each."""

@final
class IntegerPackStep(Step):
    def __init__(self, w: Tensor, panels: Tensor, run: int) -> None: ...

@final
class IntegerGemmStep(Step):
    def __init__(
        self,
        a: Tensor,
        w: Tensor,
        c: Tensor,
        depth_rank: int,
        a_zero: Tensor,
        bias: Tensor | None = None,
        scales: Tensor | None = None,
        c_zero: Tensor | None = None,
    ) -> None: ...

@final
class IntegerWinogradStep(Step):
    def __init__(
        self,
        x: Tensor,
        w: Tensor,
        y: Tensor,
        top: int,
        left: int,
        plan: Recorder,
        x_zero: Tensor,
        bias: Tensor | None = None,
        scales: Tensor | None = None,
        y_zero: Tensor | None = None,
    ) -> None: ...

@final
class ByteWindowStep(Step):
    def __init__(
        self,
        x: Tensor,
        y: Tensor,
        down: Sequence[int],
        across: Sequence[int],
        w: Tensor | None = None,
        offsets: Tensor | None = None,
        scales: Tensor | None = None,
        x_zero: Tensor | None = None,
        y_zero: Tensor | None = None,
    ) -> None: ...

@final
class LowBitGemmStep(Step):
    def __init__(
        self,
        a: Tensor,
        words: Tensor,
        scales: Tensor,
        zeros: Tensor | None,
        c: Tensor,
        bits: int,
        block_size: int,
        rounds: bool = False,
    ) -> None: ...

def low_bit_panel_width() -> int: ...

@final
class QuantizationRangeStep(Step):
    def __init__(self, x: Tensor, scale: Tensor, zero: Tensor) -> None: ...

# Plans

def take_memory(nbytes: int) -> int:
    """Call it before filling memory that is not a tensor's. It raises `Fail` if the process would be killed for it."""

class Recorder:
    """Collects the steps of one segment. Operators use its subclass, `ortlet.plan.builder.Plan`."""

    eager: bool
    """Steps that read only concrete tensors run at once, whatever their size."""

    room: int
    """A value of this many bytes is known to be within the limit."""

    def __init__(self, memory_limit: int | None = None, fold_bytes: int | None = None) -> None:
        """Steps that read only concrete tensors run at once if no result is over `fold_bytes`, by default 1 KiB."""
    @property
    def memory_limit(self) -> int | None:
        """None is the default, as for `ortlet.base.limits.require_within_limit`."""
    @property
    def copies(self) -> dict[Hashable, tuple[Tensor, Tensor]]:
        """For `Plan.contiguous`."""
    @property
    def consulted(self) -> list[Tensor]:
        """What `Plan.look_back` has found."""
    def configure(self, threads: int, settings: Any) -> None:
        """Says how the segment will be run, with an `ortlet.runtime.settings.Settings`."""
    def attribute_to(self, origin: _Origin | None) -> None:
        """Says what the steps that follow are for. Operators cannot ask."""
    def empty(self, dtype: DType, shape: Sequence[int], order: Sequence[int] | None = None) -> Tensor:
        """A dense tensor for steps to write. `order` lists its axes from outermost to innermost in memory."""
    def require_room(self, x: Tensor) -> Tensor:
        """A view counts in full, since whatever reads it takes that long. Ask before any work that grows with `x`."""
    def add(self, *steps: Step) -> bool:
        """All the steps that write one tensor come in one call, in their order. Returns whether they ran at once."""
    def defer(self, *steps: Step) -> bool:
        """Like `add`, but the steps run on each call, even if all that they read is concrete."""
    def apply(self, name: str, operands: Sequence[Tensor], p: float = 0, q: float = 0) -> Tensor | None:
        """An elementwise function of broadcast operands, or None if there is none for the last operand's type."""
    def has_function(self, name: str, dtype: DType) -> bool: ...
    def input(self, like: Tensor) -> Tensor:
        """Declares the segment's next input."""
    @property
    def footprint(self) -> dict[int, _Data]:
        """What it has adopted, by register."""
    def adopt(self, register: int, value: _Data) -> _Data:
        """Takes over what an earlier segment carried, which joins this one's inputs and key. It comes after `input`."""
    def claim(self, tensor: Tensor) -> bool:
        """True, once, for the whole of something that this segment writes, in row-major order."""
    def get_packed(
        self, function: Hashable, tensors: Sequence[Tensor], arguments: Hashable
    ) -> tuple[Any, object] | None:
        """The result and the maker that were remembered."""
    def note_copy(self, source: Tensor, copy: Tensor) -> None:
        """Says that a part of a packing repeats a part of its weight, which can then be made again from it."""
    def put_packed(
        self, function: Hashable, tensors: Sequence[Tensor], arguments: Hashable, result: Any, maker: object
    ) -> bool:
        """Keeps a concrete tensor, or a tuple of them, for as long as the first of `tensors` has its data."""
    def finish(
        self,
        results: list[_Data],
        resume: Hashable = None,
        ended: list[int] | None = None,
        carried: dict[int, _Data] | None = None,
        callback: Callable[..., Iterable[_Data]] | None = None,
    ) -> Segment:
        """Ends the plan. If `resume` is None, so does the call, with `results`.

        Otherwise the call lets go of the registers in `ended`, and holds `carried`. The next segment is keyed by
        `resume`, the layouts of what it adopts, and either the content of `results` or the shapes of what `callback`
        makes of them.
        """

@final
class Segment:
    @property
    def steps(self) -> list[Step]: ...
    @property
    def key(self) -> Hashable:
        """None, or what a cache has it under."""
    @property
    def arena_bytes(self) -> int: ...
    @property
    def lower_bound(self) -> int:
        """The bytes of the values that are alive at the fullest step."""
    def layout(self) -> list[tuple[int, int, int, int]]:
        """Each temporary value's first step, last step, offset and bytes."""

@final
class Flag:
    """Set from any thread to stop the calls that watch it."""

    value: bool

@final
class PlanCache:
    def __init__(self, capacity: int, keep_memory: bool = True) -> None:
        """The capacity is counted in steps."""
    def __len__(self) -> int: ...
    def release_memory(self) -> None: ...
    def withdraw(self, segment: Segment) -> None: ...
    @property
    def capacity(self) -> int: ...
    @property
    def lower_bound(self) -> int: ...
    @property
    def hits(self) -> int: ...
    @property
    def misses(self) -> int: ...
    @property
    def arena_bytes(self) -> int:
        """Of the largest segment so far."""

@final
class Runner:
    def __init__(
        self,
        cache: PlanCache,
        key: int,
        inputs: list[tuple[str, int, object]],
        plan: Callable[[Any, list[Any], Any], Segment],
        prepare: Callable[[Any], dict[str, Any]],
        threads: int,
    ) -> None:
        """Each input is a name, an element type (0 unless it is a tensor) and a default.

        `plan` takes a segment's `resume`, or None for the first, the values that the new segment starts from, and
        those that the call holds.
        `prepare` turns feeds that cannot be bound as they are into tensors, or raises.
        """
    def run(
        self,
        feeds: Any,
        terminate: Flag | None = None,
        destinations: list[Tensor | None] | None = None,
        profile: list[tuple[Step, int, int]] | None = None,
    ) -> list[Any]:
        """Each step that runs is added to `profile`, with its start and end in nanoseconds.

        A result is made in its destination where it can be, and is otherwise left for the caller to copy.
        """

def borrow_tensor(source: object, code: int) -> Tensor | None: ...
def gather_elements(source: Tensor, target: Tensor) -> None: ...

# For OrtValue

class BufferExporter:
    """Lends the buffer of its `_data`."""

    _data: Tensor | tuple[Tensor, ...] | None
    def _settle(self) -> None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

def tensor_address(tensor: Tensor) -> int: ...
def tensor_to_dlpack(tensor: Tensor, *, versioned: bool) -> object: ...
def tensor_from_dlpack(capsule: object) -> Tensor:
    """Borrows the memory. The capsule is kept, so nobody else may consume it."""

# Plans that outlive a shape. They are described in cython_kernels/plan/recipes.

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

class Symbol:
    """Stands for a value that may be another for each shape."""

    tracer: Any

def tracer_of(value: object) -> Any:
    """None, unless it is a symbol, or a tuple or list with one inside."""

@final
class Recordable(Generic[_Parameters, _Result]):
    """A function that depends on its arguments alone. A recipe holds the call of it, and not what happens inside.

    At run time each class of step is one of these too.
    """

    def __init__(self, function: Callable[_Parameters, _Result]) -> None: ...
    def __call__(self, *arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result: ...
    @property
    def function(self) -> Callable[_Parameters, _Result]: ...

def form_of(value: object) -> int:
    """What an operator can learn about a value without leaving an entry in its recipe."""

def is_same_view(a: Tensor, b: Tensor) -> bool: ...
def rehearse(plan: Recorder, function: Callable[[], _Result]) -> _Result:
    """Calls it, and then takes back whatever it added to the plan."""

@final
class Recipe:
    def __init__(
        self,
        constants: list[Any],
        entries: list[tuple[int, int, list[int]]],
        stores: list[tuple[int, int]],
        dead: list[int],
        next_position: int,
        origin: _Origin | None,
    ) -> None:
        """An entry is an opcode, the form of its result and its operands. `stores` pairs the planner's registers with
        the recipe's. A negative `next_position` ends the segment."""

@final
class Template:
    def __init__(self, plan: Recorder, given: tuple[_Data, ...]) -> None:
        """`given` is what the segment starts from, beside its footprint."""
    def follow(
        self, book: list[tuple[Recipe, ...]], uses: list[int], live: Any, read_results: dict[int, Any], position: int
    ) -> int:
        """Plans each instruction by the first of its recipes that holds, and returns where it stopped."""
    def leave_to_operator(self, inputs: tuple[_Data, ...]) -> None:
        """Says that an instruction is planned without a recipe, so that no refit may change its inputs."""
    def complete(self, segment: Segment) -> None: ...
    def refit(self, plan: Recorder, given: tuple[_Data, ...], held: dict[int, Any]) -> Segment | None:
        """Its segment for other sizes, unless that would have other steps or something else refers to it."""
    @property
    def segment(self) -> Segment: ...
    @property
    def is_hopeless(self) -> bool:
        """Whether it has failed at an instruction that has no recipe."""
