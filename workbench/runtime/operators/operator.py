"""The object that `db.torch_op` returns.

torch.compile traces its `__call__`, which must therefore stay plain Python that reads no database.
Nor does it read a whole number from an attribute, since that would become an input of the graph.
"""

from typing import Any, NoReturn

import torch
from torch.autograd import forward_ad
from torch.library import CustomOpDef

from ..errors import InputError, suggest
from ..selection import Selection
from ..values import plain
from ..warming import Readiness
from .dispatch import count_changes, implementation
from .interface import Interface
from .launcher import Launcher
from .nesting import as_python, flattened, is_scalar
from .schema import Parameter


class Operator(CustomOpDef):  # type: ignore[misc]
    """A template's winners as a torch operator. Call it as you would `db.kernel(name)`."""

    def __init__(self, namespace: str, name: str, interface: Interface, launcher: Launcher) -> None:
        schema = interface.schema
        run = implementation(launcher, schema.call, schema.count)
        super().__init__(namespace, name, schema.text, run)
        self.register_kernel(None, run)
        self.register_fake(implementation(interface.fake, schema.call, schema.count))
        if {*schema.mutable} - {*schema.required}:
            count_changes(self, [*map(schema.inputs.index, schema.mutable)])

        run = implementation(launcher, schema.into_call, schema.into_count)
        self._into = CustomOpDef(namespace, f"{name}_into", schema.into_text, run)
        self._into.register_kernel(None, run)
        self._into.register_fake(
            implementation(interface.fake, schema.into_call, schema.into_count)
        )

        self.name = interface.name
        self._interface, self._launcher, self._form = interface, launcher, schema
        self._names = {word: name for name, word in schema.spellings.items()}
        self._names |= {name: name for name in schema.spellings}
        self._parameters = {parameter.name: parameter for parameter in schema.values}

    def _differentiate(self, backward: Any, save: Any = None) -> None:
        """`register_autograd` refuses a schema that may mutate. We refuse only calls that do."""
        self._backward_fn, self._setup_context_fn = backward, save

    def __repr__(self) -> str:
        return f"<Operator {self._qualname}{self._schema}>"

    def __deepcopy__(self, memo: object) -> "Operator":
        return self  # as for torch's own, so that a module which holds one can be copied

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"The operator for {self.name} can't be pickled, since its winners are in a database. "
            "Save the model's state_dict(), and call torch_op again in the process that loads it."
        )

    @property
    def selection(self) -> Selection | None:
        """The selection behind the latest call."""
        return kernel.selection if (kernel := self._launcher.latest) else None

    def warm(self, device: Any = "cpu") -> Readiness:
        """As `kernel.warm()`, for tensors on this device of torch's."""
        return self._launcher.kernel(torch.empty(0, device=device).device).warm()

    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        for name, tensor in zip(self._form.inputs, positional, strict=False):
            if name in keywords:
                raise InputError(f"'{name}' is given twice, by its place and by its name.")
            keywords[name] = tensor
        if len(positional) > len(self._form.inputs):
            raise InputError(f"Pass all but {self.name}'s input tensors by name.")
        outputs = list(self._outputs(keywords).values())
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _outputs(self, keywords: dict[str, Any]) -> dict[str, Any]:
        form = self._form
        tensors, values = self._sorted(keywords)
        is_plain, needs_gradient = self._examine(tensors)
        if needs_gradient and not is_plain:  # it flows through the stacking
            tensors = {n: torch.stack(t) if isinstance(t, list) else t for n, t in tensors.items()}
        if is_plain or needs_gradient:
            overload, arrays = self._opoverload, [tensors.get(name) for name in form.inputs]
        else:
            overload, arrays = self._into._opoverload, self._listed(tensors)
        if needs_gradient or torch.compiler.is_compiling() or _is_transformed():
            results = overload(*arrays, *values)
        else:
            # Torch's layers for autograd are Python, and cost as much as all the rest.
            with torch._C._AutoDispatchBelowADInplaceOrView():
                results = overload(*arrays, *values)
            for name in form.outputs:
                if name in tensors:
                    torch.autograd.graph.increment_version(tensors[name])
        results = [results] if isinstance(results, torch.Tensor) else results
        named = {name: results[place] for place, name in enumerate(form.returned)}
        outputs = {}
        for name in form.outputs:
            if name not in named or named[name].dim() == len(form.given_shape):
                outputs[name] = tensors[name]
            elif named[name].dim() < len(form.given_shape):
                outputs[name] = named[name]
        return outputs

    def _sorted(self, keywords: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
        """The tensors by name, and the arguments that follow them."""
        form = self._form
        tensors: dict[str, Any] = {}
        given: dict[str, Any] = {}
        numbers: list[Any] = []
        nesting = ""
        for word, value in keywords.items():
            if (name := self._names.get(word)) is None:
                hint = "" if torch.compiler.is_compiling() else suggest(word, form.spellings)
                raise InputError(f"{self.name} takes no argument '{word}'. {hint}")
            if value is None:
                continue
            if name in form.arrays:
                tensors[name] = list(value) if isinstance(value, tuple) else value
            elif (argument := _argument(self._parameters[name], value)) is not None:
                given[name] = argument
            else:
                nesting += f"'{name}':{flattened(name, value, numbers)},"
        values = [given.get(name) for name in self._parameters]
        for name in form.required:
            if name not in tensors:
                raise InputError(f"The array '{name}' is missing.")
        return tensors, [*values, "{" + nesting + "}", numbers] if nesting else values

    def _examine(self, tensors: dict[str, Any]) -> tuple[bool, bool]:
        """Whether the plain operator takes them, and whether one requires a gradient."""
        form = self._form
        is_plain, wanting, changed = True, "", ""
        for name, given in tensors.items():
            is_list = isinstance(given, list) and len(given) > 0
            is_plain = is_plain and not is_list and name in form.inputs
            changed = name if name in form.outputs else changed
            for tensor in given if is_list else [given]:
                if not isinstance(tensor, torch.Tensor):
                    raise InputError(
                        f"'{name}' is a {type(tensor).__name__}, but an operator takes tensors. "
                        "Convert it, or use db.kernel."
                    )
                wanting = name if tensor.requires_grad and torch.is_grad_enabled() else wanting
                if forward_ad._current_level >= 0 and _has_tangent(tensor):
                    raise InputError(
                        f"'{name}' has a tangent, but {self.name} has no forward mode."
                    )
        if wanting and changed:
            raise InputError(
                f"'{wanting}' requires a gradient, and none would flow, since {self.name} writes "
                f"to '{changed}' in place. Call it under torch.no_grad(), or inside a "
                "torch.autograd.Function."
            )
        return is_plain, wanting != ""

    def _listed(self, tensors: dict[str, Any]) -> list[Any]:
        """As `Schema.into_call` takes them."""
        read: list[Any] = []
        written: list[Any] = []
        names = []
        for name, given in tensors.items():
            is_list = isinstance(given, list)
            (written if name in self._form.outputs else read).extend(given if is_list else [given])
            names.append(f"{name}:{len(given)}" if is_list else name)
        return [read, written, " ".join(names)]


def _is_transformed() -> bool:
    """Inside `torch.vmap` and its kin, a tensor doesn't show that it requires a gradient."""
    return bool(torch._C._are_functorch_transforms_active())


def _has_tangent(tensor: Any) -> bool:
    return forward_ad.unpack_dual(tensor).tangent is not None


def _argument(parameter: Parameter, value: Any) -> Any:
    """`value` as the parameter's type holds it, or None if that can't."""
    name, kind, type_name = parameter
    if kind == "device":
        return torch.device(value)
    if not isinstance(value, (int, float, str)) and hasattr(value, "ndim"):
        value = as_python(name, value)
    if kind in ("size", "option"):
        if type_name == "str?":
            return value if isinstance(value, str) else str(plain(value))
        value = value if is_scalar(value) else plain(value)
        if not is_scalar(value):
            raise InputError(f"The {kind} {name} must be a number, not {value!r}.")
    if kind == "numbers":
        is_flat = isinstance(value, (tuple, list)) and all(is_scalar(item) for item in value)
        return list(value) if is_flat else None
    return value if is_scalar(value) else None
