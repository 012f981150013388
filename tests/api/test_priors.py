"""What a search is told of related problems, and a strategy of a user's own."""

import pytest

import workbench as wb

TEXT = """
#pragma wb size n = 1024
#pragma wb tune WG = 1, 2, 4, 8
#pragma wb out y[n]
#pragma wb launch global = n, local = WG
#pragma wb expect y = 1
__kernel void ones(__global float *y) { y[get_global_id(0)] = 1; }
"""


@pytest.mark.slow
def test_related_results_come_closest_first():
    heard = []

    def only(group):
        class Only(wb.Strategy):
            def ask(self):
                heard[:] = [max(c["WG"] for c, _ in prior) for prior in self.priors]
                return {"WG": group}

        return {"strategy": Only, "evals": 2, "promote": False}

    template, edited = wb.parse(TEXT), wb.parse(TEXT + "// edited")
    template.at(n=64).tune(**only(2))
    assert heard == []
    template.at(n=512).tune(**only(4))
    edited.at().tune(**only(8))
    wb.parse(TEXT, name="unrelated").at().tune(**only(2))
    assert heard == []
    template.at().tune(**only(2))
    assert heard == [8, 4, 2]


def test_a_proposal_outside_the_space_is_refused():
    class Wild(wb.Strategy):
        def ask(self):
            return {"WG": 3}

    with pytest.raises(wb.InputError, match="'WG': 3"):
        wb.parse(TEXT).at().tune(strategy=Wild)
