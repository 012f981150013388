"""Random tunes, edits, pins, rollbacks, merges and exports, beside a model of two databases.

The model knows only which source each name should have. After every step, every call must give
that source's result or be refused, and a problem that was just tuned must be served.
"""

import importlib.util
import os
import random
import sys
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, InputError, WorkbenchError
from workbench.store import winners
from workbench.store.store import Store

pytestmark = pytest.mark.slow
SIZES = (64, 250, 256, 3000)
CALLED = (*SIZES, 255, 257)
STEPS = 40
SEEDS = range(int(os.environ.get("MODEL_SEEDS", "2")))


class Edit(NamedTuple):
    code: str
    #: What it is meant to multiply by, and whether it says so.
    meant: int
    has_expect: bool = True


EDITS = (
    Edit("2", 2),
    Edit("3", 3),
    Edit("WG == 32 ? 0 : 4", 4),  # one setting is wrong
    Edit("n == 250 ? 0 : 5", 5),  # at one size, which only a study there shows
    Edit("9", 6),  # wrong everywhere
    Edit("9", 9, has_expect=False),  # the same code, until the edit above shows it wrong
)


@dataclass
class Model:
    path: str
    current: Edit | None = None
    #: When it left each earlier source.
    left: dict = field(default_factory=dict)
    #: Whether a study here has seen the fault at 250.
    knows_250: bool = False

    def move(self, edit, moment):
        if self.current not in (None, edit):
            self.left[self.current] = moment
        self.current = edit

    def winners(self):
        return winners.list_winners(Store(self.path), "k", waiting=True)

    def is_pinned(self):
        return any(winner.pinned and not winner.waiting for winner in self.winners())


class World:
    def __init__(self, seed, scale, tune, cpu):
        self.rng, self._tune, self._cpu = random.Random(seed), tune, cpu
        self.texts = {e: scale(e.code, e.has_expect and e.meant) for e in EDITS}
        self.edits = {wb.parse(t)._definition.plan.identity: e for e, t in self.texts.items()}
        self.models, self.seen = [Model("a.sqlite"), Model("b.sqlite")], Counter()

    def tune(self, model, moment):
        edit = model.current if model.current and self.rng.random() < 0.4 else None
        edit, n = edit or self.rng.choice(EDITS), self.rng.choice(SIZES)
        text = self.rng.choice(["", "// a remark"]) + self.texts[edit]
        study = self._tune(text, db=model.path, n=n)
        model.knows_250 |= (edit, n) == (EDITS[3], 250)
        is_right = edit != EDITS[4] and (edit, n) != (EDITS[3], 250)
        assert (study.best is not None) == is_right
        if study.promoted:
            assert model.current in (None, edit) or not self.was_barred
            model.move(edit, moment)
        elif is_right and edit != model.current:
            assert self.was_barred or not edit.has_expect
        if is_right and edit == model.current:
            assert self.call(Database(model.path), n) == edit.meant

    def _any_winner(self, model):
        store, current = Store(model.path), model.winners()
        events = winners.history(store, self.rng.choice(current).id) if current else []
        return store, events and self.rng.choice(events).winner

    def pin(self, model, moment):
        store, winner = self._any_winner(model)
        with suppress(InputError):
            if winner:
                model.move(self.edits[winners.pin(store, winner.id).source_identity], moment)

    def unpin(self, model, moment):
        for winner in model.winners():
            winners.pin(Store(model.path), winner.id, pinned=False)

    def roll_back(self, model, moment):
        for winner in self.rng.sample(listed := model.winners(), len(listed)):
            with suppress(InputError):
                restored = winners.roll_back(Store(model.path), winner.id)
                return model.move(self.edits[restored.source_identity], moment)

    def retire(self, model, moment):
        if len(serving := [winner for winner in model.winners() if not winner.waiting]) > 1:
            winners.retire(Store(model.path), self.rng.choice(serving).id)

    def merge(self, model, moment):
        (other,) = (each for each in self.models if each is not model)
        wb.import_file(other.path, db=model.path)
        assert not wb.import_file(other.path, db=model.path).changed
        model.knows_250 |= other.knows_250
        is_later = other.left.get(model.current, -1) > model.left.get(other.current, -1)
        if other.current and (model.current is None or (is_later and not self.was_barred)):
            model.current = other.current
        if model.current == other.current:
            for edit, when in other.left.items():
                if edit != model.current:
                    model.left[edit] = max(when, model.left.get(edit, -1))

    def export(self, model, moment):
        if all(winner.waiting for winner in model.winners()):
            return
        name = f"bundle_{id(self)}_{moment}"
        with warnings.catch_warnings(action="ignore"):
            small = wb.export("k", "sqlite", f"{moment}.sqlite", db=model.path)
            wb.export("k", "bundle", name, db=model.path, values={"package": name})
        spec = importlib.util.spec_from_file_location(name, Path(name, name, "__init__.py"))
        spec.loader.exec_module(sys.modules.setdefault(name, importlib.util.module_from_spec(spec)))
        own = [self.call(Database(model.path), n) for n in CALLED]
        for database in (Database(small), sys.modules[name].database()):
            assert [self.call(database, n) for n in CALLED] == own

    def call(self, database, n):
        try:
            y = database.kernel("k", "CPU")(x=np.ones(n, np.float32))
        except Exception as error:  # a bundle has classes of its own
            if WorkbenchError.__name__ not in [kind.__name__ for kind in type(error).__mro__]:
                raise
            return None
        (value,) = set(y)
        return value

    def step(self, moment):
        model = self.rng.choice(self.models)
        for each in self.models:
            Store(each.path)
        self.was_barred = model.is_pinned()
        others = (self.pin, self.unpin, self.roll_back, self.retire, self.export)
        action = self.rng.choice([*[self.tune] * 6, *[self.merge] * 2, self.roll_back, *others])
        print(moment, model.path, action.__name__, end=" ")
        action(model, moment)
        with Database(model.path) as database:
            results = {n: self.call(database, n) for n in CALLED}
        print(model.current, results)
        if model.current == EDITS[3] and not model.knows_250:
            del results[250]  # which no check could know of
        assert set(results.values()) <= {None, model.current and model.current.meant}
        self.seen["served"] += sum(value is not None for value in results.values())


@pytest.mark.parametrize("seed", SEEDS)
def test_every_call_is_right_or_refused(seed, scale, tune, cpu):
    world = World(seed, scale, tune, cpu)
    for moment in range(STEPS):
        world.step(moment)
    assert any(model.left for model in world.models), "no name ever moved"
    assert world.seen["served"] > STEPS
