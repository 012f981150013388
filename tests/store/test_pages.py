"""The short cuts for very many winners give what the long way gives."""

from workbench.cli.output import table
from workbench.store.pages import first_page
from workbench.store.store import Store
from workbench.store.winners import list_winners, retire


def test_a_page_is_the_start_of_the_list(stock):
    for m, n, precision in [(1000, 9, 32), (90, 100, 64), (90, 20, 32), (200, 1, 32), (90, 3, 32)]:
        stock(m // 10, m=m, n=n, P=precision)
    stock(7, name="Größe")
    store = Store()
    retire(store, stock(5, name="gone").id)
    stock(5, name="Größe", m=5, edit="int edited;")
    stock(7, name="Größe")  # which leaves that edit's winner waiting
    listed = list_winners(store)
    assert [winner.sizes["n"] for winner in listed] == [1024, 3, 20, 1, 9, 100]
    assert first_page(store, "", 4) == (listed[:4], 6, {"k", "Größe"})
    assert first_page(store, "M=90 h100", 2)[:2] == (listed[1:3], 3)
    assert first_page(store, "wg=9 p=64 opencl", 9)[:2] == (listed[5:], 1)
    assert first_page(store, "GRÖ", 9).winners == listed[:1]
    assert first_page(store, "%", 9)[:2] == ([], 0)


def test_a_long_table_looks_like_a_short_one(capsys):
    def printed(copies):
        table(("ID", "Kernel", "Notes"), [(1, "[b]k", ""), (1000, "longer one", "pinned")] * copies)
        return capsys.readouterr().out.splitlines()

    assert printed(500)[:3] == printed(1)
    assert len(printed(500)) == 1001
