"""Crossover rules in a lookup. The alternatives are WG=2 and WG=4; the default is WG=1."""

import pytest
from sqlalchemy import select

import workbench as wb
from workbench.runtime import Database, NotFoundError
from workbench.runtime.devices import Device
from workbench.store.models import SourceRow
from workbench.store.rules import Rule, add_rule, withdraw_rule
from workbench.store.store import Store
from workbench.store.winners import Entry

CARD = Device("Card", "NVIDIA", "SM9.0", "GPU", "opencl", "1", {"local_mem_size": 49152})
OTHER = CARD._replace(name="Other", vendor="AMD", architecture="gfx942")


@pytest.fixture
def rule(stock):
    """Store winners at m = 100 and 400, and give a function that adds a rule for their source."""
    stock(2, CARD, m=100)
    stock(4, CARD, m=400)
    with Store().reading() as transaction:
        definition = wb.parse(transaction.scalar(select(SourceRow.text)), name="k")._definition

    def add(threshold, device=CARD, above=4, checked=True, P=32):
        sides = {"below": {"WG": 2}, "above": {"WG": above}}
        defaults = {
            side: Entry(wb.Trial(config, "ok"), {}, {}, True) for side, config in sides.items()
        }
        stated = Rule("2 * m", 2 * threshold, **sides)
        add_rule(Store(), definition, {"P": P}, device, stated, defaults if checked else {})

    return add


def lookup(m, device=CARD):
    with Database() as database:
        return database.lookup("k", device, m=m)


def chosen(m, device=CARD):
    selection = lookup(m, device)
    return selection.config["WG"], selection.rule and selection.rule["device_match"]


def test_a_rule_overrules_the_nearest_winner_and_the_selection_says_so(rule):
    assert chosen(299) == (4, None)
    rule(300)
    assert [chosen(m) for m in (299, 300)] == [(2, "device"), (4, "device")]
    selection = lookup(299)
    assert (selection.tuned_sizes["m"], selection.size_match) == (100, "nearest")
    assert selection.to_dict()["rule"] == {
        "imported": None,
        "expression": "2 * m",
        "threshold": 600,
        "value": 598,
        "choice": {"WG": 2},
        "device_match": "device",
        "tuned_device": "Card",
    }
    assert "WG=2 as 2 * m < 600, by a rule from Card" in str(selection)


def test_out_of_all_winners_reach_the_sides_default_runs(rule):
    rule(300)
    assert [chosen(m) for m in (1, 10**6)] == [(2, "device"), (4, "device")]
    assert (lookup(10**6).device_match, lookup(10**6).tuned_sizes) == ("default", None)


def test_what_was_never_checked_or_is_not_allowed_does_not_run(rule):
    rule(300, checked=False)
    assert chosen(10**6) == (1, None)
    rule(300, above=128)  # requires m % 128 == 0
    assert [chosen(m) for m in (512, 513)] == [(128, "device"), (4, None)]


def test_better_evidence_comes_before_a_rule(rule, stock):
    rule(1000)
    assert [chosen(m) for m in (400, 401)] == [(4, None), (2, "device")]
    stock(8, OTHER, m=100)
    assert chosen(101, OTHER) == (8, None)
    assert chosen(5000, OTHER) == (4, "type")


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        ("name=card", (2, "device")),
        ("vendor=NVIDIA,architecture=SM9.0", (2, "architecture")),
        ("vendor=NVIDIA,architecture=SM8.0,type=GPU", (2, "vendor")),
        ("vendor=ARM,type=GPU", (4, "vendor")),
        ("vendor=Intel,type=GPU", (2, "type")),
        ("type=CPU", (4, "default")),
    ],
)
def test_rules_follow_the_fallback_chain(rule, device, expected):
    rule(10**6)
    rule(10, Device(vendor="ARM", type="GPU"))
    rule(20, Device())
    assert chosen(5000, device) == expected


def test_a_rule_keeps_to_its_options_and_back_end(rule):
    rule(1000, P=64)
    rule(1000, CARD._replace(backend="cuda"))
    assert chosen(401) == (4, None)


def test_a_rule_is_replaced_withdrawn_and_outlived(rule, stock):
    rule(1000)
    rule(110, CARD._replace(driver="2"))
    assert chosen(120) == (4, "device")
    assert withdraw_rule(Store(), "k", {"P": 32}, CARD).threshold == 220
    assert chosen(120) == (2, None)
    with pytest.raises(NotFoundError, match="no rule for 'k' with P=32 on Card"):
        withdraw_rule(Store(), "k", {"P": 32}, CARD)
    rule(110)
    stock(8, CARD, m=100, edit="int edited;")
    assert chosen(120) == (8, None)
