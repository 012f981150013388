"""What autograd does at an operator: run a second kernel, or say that there is none."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

import torch

from ..errors import InputError
from ..extents import settled, told_by
from ..shapes import Views
from ..values import is_symbolic
from .interface import Array, Interface, Posed, views_of
from .operator import Operator
from .outline import follows_winner, names_read
from .pairing import Pairing
from .symbols import is_surely

_CACHE_SIZE = 1024


class _Planned(NamedTuple):
    """The backward kernel's call, but for its tensors."""

    keywords: dict[str, Any]
    arrays: dict[str, Array]


def refuse(name: str, *_: object) -> None:
    raise InputError(
        f"A gradient has to flow through '{name}', which has no backward. Name one with "
        f"torch_op('{name}', backward=…), detach its inputs, or call it under torch.no_grad()."
    )


class Gradient:
    def __init__(self, forward: Interface, backward: Operator, pairing: Pairing) -> None:
        self._forward, self._backward, self._pairing = forward, backward, pairing
        self._planned: dict[object, _Planned] = {}

    def _by_name(self, results: Any) -> dict[str, Any]:
        return dict(zip(self._forward.schema.returned, results, strict=False))

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        schema, pairing = self._forward.schema, self._pairing
        call = schema.call(inputs)
        every = output if isinstance(output, tuple) else [output]
        results = self._by_name(every)
        outputs = {name: t for name, t in results.items() if t.dim() < len(schema.given_shape)}
        flowing = {id(outputs[name]) for name in pairing.incoming.values() if name in outputs}
        ctx.mark_non_differentiable(*(tensor for tensor in every if id(tensor) not in flowing))
        tensors = call.tensors | outputs
        ctx.save_for_backward(*map(tensors.get, pairing.saved.values()))
        ctx.views, ctx.keywords = views_of(tensors), call.keywords

    def __call__(self, ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        schema, (saved, incoming, outgoing) = self._forward.schema, self._pairing
        wanted = [n for n, needs in zip(schema.inputs, ctx.needs_input_grad, strict=False) if needs]
        arriving, device = self._by_name(gradients), gradients[0].device
        given = dict(zip(saved, ctx.saved_tensors, strict=True))
        given |= {buffer: arriving[name] for buffer, name in incoming.items() if name in ctx.views}
        keywords, arrays = self._plan(ctx.views, ctx.keywords)
        buffers = {outgoing[buffer]: buffer for buffer in arrays if buffer in outgoing}
        for name in (name for name in wanted if name not in buffers):
            raise InputError(
                f"'{name}' requires a gradient, but '{self._backward.name}' computes none for it. "
                f"Detach it, or give that kernel an output grad_{name}."
            )

        def zeros(buffer: str) -> Any:
            shape = ctx.views[outgoing[buffer]].shape
            return torch.zeros(shape, dtype=arrays[buffer].dtype, device=device)

        if all(is_surely(given[buffer].numel() == 0) for buffer in incoming if buffer in given):
            results = {buffer: zeros(buffer) for buffer in buffers.values()}  # sums over nothing
        else:
            given |= {b: zeros(b) for b in buffers.values() if arrays[b].role == "inout"}
            present = {buffer: given[buffer] for buffer in arrays if buffer in given}
            results = self._backward._outputs(present | keywords)
        found = [results[buffers[name]] if name in wanted else None for name in schema.inputs]
        return (*found, *[None] * (len(ctx.needs_input_grad) - len(found)))

    def _plan(self, views: Views, keywords: Mapping[str, Any]) -> _Planned:
        extents = chain.from_iterable(view.shape or () for view in views.values())
        if torch.compiler.is_compiling() or any(
            map(is_symbolic, chain(extents, keywords.values()))
        ):
            return self._planned_anew(views, keywords)
        signatures = self._forward.signature, self._backward._interface.signature
        key = (*signatures, *views.items(), repr(keywords))
        if (planned := self._planned.get(key)) is None:
            if len(self._planned) >= _CACHE_SIZE:
                self._planned.clear()
            planned = self._planned[key] = self._planned_anew(views, keywords)
        return planned

    def _planned_anew(self, views: Views, keywords: Mapping[str, Any]) -> _Planned:
        backward, (saved, incoming, outgoing) = self._backward._interface, self._pairing
        inputs = {name: views[name] for name in self._forward.schema.inputs if name in views}
        known = self._known(self._forward.posed(inputs, keywords), keywords)
        plan, read = (
            backward.plan,
            {b: views[n] for b, n in (saved | incoming).items() if n in views},
        )
        shapes = {
            b: views[n].shape or () for b, n in (saved | incoming | outgoing).items() if n in views
        }
        # Shapes come first, since the two kernels may mean different things by `n`.
        at = {name: known[name] for name in plan.names("option") if name in known}
        at |= told_by(plan, shapes, at)
        at = {name: known[name] for name in plan.names("size") if name in known} | at
        at |= settled(plan, shapes, at, "size")
        problem = plan.names("size", "option")
        at |= {name: known[name] for name in plan.names("arg") if name in known.keys() - problem}
        return _Planned(at, backward.posed(read, at, is_whole=False).arrays)

    def _known(self, posed: Posed, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """The options, sizes and scalars with which the forward kernel ran.

        A scalar that the backward kernel derives from its sizes or knobs, such as a stride, is left
        to it unless the caller gave one.
        """
        scope, plan = posed.scope, self._backward._interface.plan
        variables = plan.names("size", "tune")
        derived = {d.name for d in plan.of("arg") if names_read(plan, d.values) & {*variables}}
        taken = {*plan.names("arg", "size", "option")}
        defaults = {
            name: scope.value(line)
            for name, line in scope.named("arg").items()
            if name in taken - derived and not follows_winner(scope.plan, line.values[0])
        }
        return defaults | dict(keywords) | posed.point.options | posed.point.sizes
