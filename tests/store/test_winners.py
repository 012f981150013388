import pytest

from workbench.runtime import Database, InputError, NotFoundError
from workbench.store import winners
from workbench.store.store import Store


def served(**at):
    with Database() as database:
        return database.lookup("k", "type=GPU", **at)


def actions(winner):
    return [(event.action, event.winner.id) for event in winners.history(Store(), winner.id)]


def test_rollbacks_walk_back_through_the_history(stock):
    first, second, third = stock(2), stock(3), stock(4)
    assert winners.roll_back(Store(), third.id).id == second.id
    assert winners.roll_back(Store(), second.id).id == first.id
    assert served().config == {"WG": 2}
    assert actions(third) == [
        *(("restored", winner.id) for winner in (first, second)),
        *(("promoted", winner.id) for winner in (third, second, first)),
    ]


def test_pinning_brings_a_winner_back_and_holds_it(stock):
    first, _ = stock(2), stock(3)
    assert winners.pin(Store(), first.id).pinned
    with pytest.raises(winners.Overtaken):
        stock(4)
    assert served().config == {"WG": 2}
    winners.pin(Store(), first.id, pinned=False)
    assert stock(4).previous == first.id


def test_rolling_an_edit_back_restores_its_sizes_and_default(stock):
    first, edited = stock(2), stock(3, edit="// edited", default=False)
    with pytest.raises(NotFoundError):
        served(m=1)
    winners.roll_back(Store(), edited.id)
    assert (served(m=1).device_match, served(m=1).source_hash) == ("default", first.source_hash)


def test_a_withdrawn_winner_takes_its_default_along(stock, show_wrong):
    show_wrong(winner := stock(1))
    assert winners.list_winners(Store()) == []
    assert actions(winner)[0] == ("withdrawn", winner.id)
    with pytest.raises(NotFoundError):
        served()


def test_what_cannot_be_done_says_why(stock):
    first, second, store = stock(2), stock(3), Store()
    with pytest.raises(InputError, match="replaced already"):
        winners.roll_back(store, first.id)
    with pytest.raises(InputError, match="isn't pinned"):
        winners.pin(store, first.id, pinned=False)
    with pytest.raises(InputError, match="nothing to roll back"):
        winners.roll_back(store, stock(2, m=8).id)
    with pytest.raises(InputError, match="Unpin it first"):
        winners.roll_back(store, winners.pin(store, second.id).id)
    with pytest.raises(NotFoundError, match="no winner"):
        winners.pin(store, 2**70)
