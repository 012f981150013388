from pathlib import Path

import pytest

import workbench as wb


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def test_includes_are_sought_beside_their_file_and_their_directives_count():
    write("src/main.cl", '#include "inner/a.h"\n#include <far.h>\n')
    write("src/inner/a.h", '#include "b.h"\n')
    write("src/inner/b.h", "#pragma wb size n = 5\n")
    write("elsewhere/far.h", "#pragma wb size m = 6\n")
    template = wb.load("src/main.cl", include="elsewhere")
    assert (template.name, template.sizes) == ("main", {"n": 5, "m": 6})
    assert wb.load("src/main.cl", include="elsewhere", name="other").name == "other"


def test_a_raw_string_wrapper_is_stripped():
    write("k.opencl", '// Licence\nR"(\nint inside;\n)"\n')
    source = wb.parse('#include "k.opencl"').at().render()
    assert source.split()[-4:] == ["//", "Licence", "int", "inside;"]


def test_the_hash_covers_includes_and_a_loaded_template_is_frozen():
    write("main.cl", '#include "a.h"\n')
    write("a.h", "int old;\n")
    before = wb.load("main.cl")
    assert wb.load("main.cl").hash == before.hash
    write("a.h", "int edited;\n")
    assert wb.load("main.cl").hash != before.hash
    assert "int old;" in before.at().render()


@pytest.mark.parametrize("form", ["#pragma once\n{}", "#ifndef A_H\n#define A_H\n{}#endif\n"])
def test_a_guarded_header_may_be_included_twice_and_by_itself(form):
    write("a.h", form.format('#include "a.h"\n#define TILE 16\n#pragma wb size n = 2 * TILE\n'))
    assert wb.parse('#include "a.h"\n#include "a.h"\n').sizes == {"n": 32}


def test_comments_and_disabled_code_hold_no_directives():
    text = '// #pragma wb no\n/*\n#pragma wb no\n*/\n#if 0\n#include "no"\n#pragma wb no\n#endif\n'
    assert wb.parse(f"{text}#pragma wb size n = 1").sizes == {"n": 1}


def test_windows_line_ends_and_a_byte_order_mark_change_nothing():
    text = "#pragma wb size n = 1, \\\n m = 2\nint a;\n"
    Path("k.cl").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert wb.load("k.cl").hash == wb.parse(text).hash


@pytest.mark.parametrize(
    ("header", "after", "where", "reason"),
    [
        ("\n\n#pragma wb sise n = 1\n", "", ("common.h", 3, 12), "Did you mean 'size'"),
        ("\n\n\n\n", "int a = @N@;", ("main.cl", 3, 9), "@N@"),
        ("", '#include "comon.h"', ("main.cl", 3, 10), "Did you mean 'common.h'"),
        ('#include "common.h"\n', "", ("common.h", 1, 10), "includes itself"),
    ],
)
def test_errors_name_the_users_own_file_line_and_column(header, after, where, reason):
    write("common.h", header)
    write("main.cl", f'\n#include "common.h"\n{after}\n')
    with pytest.raises(wb.TemplateError, match=reason) as caught:
        wb.load("main.cl")
    assert caught.value.where == where


def test_a_missing_or_binary_file_is_bad_input():
    with pytest.raises(wb.InputError, match="Did you mean 'gemv'"):
        wb.load("gemvv")
    Path("k.cl").write_text("int a;", encoding="utf-16")
    with pytest.raises(wb.InputError, match="UTF-8"):
        wb.load("k.cl")


@pytest.mark.parametrize("wide", [0, 1])
def test_pragma_once_holds_whichever_branch_includes_the_header(wide):
    write("one.h", "#pragma once\nfloat one(void) { return 1; }\n")
    text = """
    #pragma wb option WIDE = 0, 1
    #pragma wb out y[1]
    #pragma wb launch global = 1
    #pragma wb expect y = 1
    #if WIDE
    #include "one.h"
    #endif
    #include "one.h"
    #include "one.h"
    #warning here
    __kernel void k(__global float *y) { y[0] = one(); }
    """
    trial = wb.parse(text).at(WIDE=wide).run()
    assert trial.status == "ok"
    assert [diagnostic.where.line for diagnostic in trial.diagnostics] == [11]


def test_a_header_saved_on_windows_keeps_the_hash_in_a_folder_of_any_name():
    header = "// José\n#define TILE \\\n 16\n#pragma wb size n = 2 * TILE\n"
    write("Données (2)/en tête.h", header)
    clean = wb.parse('#include "Données (2)\\en tête.h"')
    saved = header.replace("\n", " \r\n").rstrip().encode("utf-8-sig")
    Path("Données (2)/en tête.h").write_bytes(saved)
    assert (wb.parse(clean.text).hash, clean.sizes) == (clean.hash, {"n": 32})
    Path("Données (2)/en tête.h").write_bytes(header.encode("cp1252"))
    assert wb.parse(clean.text).sizes == {"n": 32}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("#pragma WB size n = 1", "1:9: Write #pragma wb in lower case"),
        ("#pragma wb size n = 5 \u2013 1", r"1:23: .* U\+2013 \(en dash\)"),
        ("#pragma wb size n = 5\u200b + 1", "zero width space"),
        ("#pragma wb require 4096 is 4096", "compare with =="),
        (f'#include "{"long" * 99}/a.h"', "Can't find"),
    ],
)
def test_a_slip_that_is_hard_to_see_is_named(text, reason):
    with pytest.raises(wb.TemplateError, match=reason):
        wb.parse(text)


def test_a_guard_around_part_of_a_librarys_header_leaves_the_rest_to_be_read_again():
    Path("lib").mkdir()
    write("lib/each.h", "#ifndef EACH\n#define EACH\nint once;\n#endif\nAGAIN\n")
    text = "#pragma wb include lib\n#include <each.h>\n#include <each.h>\n"
    assert wb.parse(text).at().render().count("AGAIN") == 2
