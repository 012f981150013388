"""The JupyterLab extension's editor and commands, in a real server and browser."""

from playwright.sync_api import expect

KERNEL = """\
#pragma wb size n = 1000
#pragma wb tune WG = 32, 64
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = 2 * x
__kernel void twice(const int n, __global const float *x, __global float *y) {
    const int i = get_global_id(0);  // it's C
    if (i < n) y[i] = 2.0f * x[i];
}"""


def colour(editor, word):
    """The colour of the first `word` in an editor."""
    return editor.evaluate(
        """(editor, word) => {
            const walker = document.createTreeWalker(editor, NodeFilter.SHOW_TEXT);
            while (walker.nextNode() && !walker.currentNode.data.includes(word));
            return getComputedStyle(walker.currentNode.parentElement).color;
        }""",
        word,
    )


def source(page, index):
    return page.evaluate(
        "i => jupyterapp.shell.currentWidget.content.model.cells.get(i).sharedModel.getSource()",
        index,
    )


def test_a_cell_is_c_for_as_long_as_it_has_the_magic(notebook, page):
    book = notebook("")
    editor = book.cell(0).locator(".cm-content")
    book.type(0, f"%%gpukernel\n{KERNEL}")
    expect(editor).to_have_attribute("data-language", "gpukernel")
    words = ("get_global_id", "it's C", "twice", "2.0f")
    assert len({colour(editor, word) for word in words}) == len(words)
    assert (
        colour(editor, "__kernel") == colour(editor, "#pragma wb size") != colour(editor, "twice")
    )
    page.keyboard.press("ControlOrMeta+/")
    assert source(page, 0).endswith("\n// }")

    book.type(0, "x = 1")
    expect(editor).to_have_attribute("data-language", "python")
    page.keyboard.press("ControlOrMeta+/")
    assert source(page, 0) == "# x = 1"


def test_kernel_files_are_highlighted(notebook, page):
    book = notebook("")
    for ending in ("cl", "opencl", "cu"):
        (book.folder / f"k.{ending}").write_text(f"// ending {ending}.\n{KERNEL}")
        book.command("docmanager:open", path=f"{book.folder.name}/k.{ending}")
        editor = page.locator(".jp-FileEditor .cm-content", has_text=f"ending {ending}.")
        expect(editor).to_have_attribute("data-language", "gpukernel")


def test_directives_and_their_names_are_completed(notebook, page):
    book = notebook("")
    book.type(0, "%%gpukernel\n#pragma wb tune WIDTH = 1, 2\n#pragma wb requ")
    for typed, offered in (("", "require"), ("WID", "WIDTH")):
        page.keyboard.type(typed)
        page.keyboard.press("Tab")
        expect(page.locator(".jp-Completer-item:visible").first).to_contain_text(offered)
        expect(page.locator(".jp-Completer-item:visible")).to_have_count(1)  # and no Python
        page.keyboard.press("Enter")
    expect(book.cell(0).locator(".cm-line").last).to_have_text("#pragma wb require WIDTH")


def test_errors_are_marked_where_they_are_and_go_once_mended(notebook, page):
    book = notebook("%load_ext workbench", "")
    book.run(0)
    marks = book.cell(1).locator(".cm-lintRange-error")

    book.type(1, "%%gpukernel\n" + KERNEL.replace("* x[i]", "* nowhere[i]"))
    book.run(1)
    expect(marks).to_have_text(["nowhere"])
    marks.hover()
    expect(page.locator(".cm-tooltip-lint")).to_contain_text("undeclared identifier 'nowhere'")

    book.type(1, "%%gpukernel\n" + KERNEL.replace("wb tune", "wb tuen"))
    book.run(1)
    expect(marks).to_have_text(["tuen"])

    (book.folder / "broken.h").write_text("\n\nnot C at all;\n")
    book.type(1, f'%%gpukernel\n#include "broken.h"\n{KERNEL}')
    book.run(1)
    expect(marks.first).to_have_text('#include "broken.h"')

    book.type(1, f"%%gpukernel\n{KERNEL}")
    book.run(1)
    expect(book.cell(1)).to_contain_text("GB/s")
    expect(marks).to_have_count(0)


def test_marks_allow_for_blank_lines_emoji_tabs_and_indents(notebook, page):
    book = notebook("")
    broken = "%%gpukernel\n" + KERNEL.replace("* x[i]", "* /* 😀 é 𠮷 */\tnowhere[i]")
    marks = book.cell(0).locator(".cm-lintRange-error")
    for text, line in (
        (broken, 10),
        (f"\n \n{broken}", 12),
        (broken.replace("\n", "\n  \n", 1), 11),
        ("\n  " + broken.replace("\n", "\n  "), 11),
    ):
        book.type(0, text)
        expect(book.run(0).locator(".jp-OutputArea")).to_contain_text(f"cell:{line}:")
        expect(marks).to_have_text(["nowhere"])
    book.reopen()
    expect(marks).to_have_text(["nowhere"])
    book.reload()
    expect(marks).to_have_text(["nowhere"])

    book.type(0, "\n%%gpukernel\n" + KERNEL.replace("wb tune", "wb /* 😀 */ tuen"))
    expect(book.run(0).locator(".jp-OutputArea")).to_contain_text("cell:4:")
    expect(marks).to_have_text(["tuen"])


def test_a_division_in_a_directive_is_no_comment(notebook):
    # Each line, with what is a comment in it.
    lines = {
        "#pragma wb size n = 1024 // elements": "// elements",
        "#pragma wb tune WG = 32, 64 // 2 is too few": "// 2 is too few",
        "#pragma wb let H = n // 2": "",
        "#pragma wb let Q = n//WG // a quarter, or so": "// a quarter, or so",
        "#pragma wb let R = n  // 2": "// 2",
        "#pragma wb let S = n // LATER": "",
        "#pragma wb in x[n // 2], z[(n + 1)  // WG] // 2": "// 2",
        "#pragma wb tune U = 1, 2 if n // WG > 1": "",
        "#pragma wb require n // warp_size > n // (2 * H)": "",
        "#pragma wb launch global = n // WG, \\": "",
        "    local = WG // 2 /* half */": "/* half */",
        "#pragma wb expect y = x // doubled": "// doubled",
        "int half = n // 2": "// 2",
    }
    editor = notebook("\n".join(["%%gpukernel", "// note", *lines])).cell(0).locator(".cm-content")
    expect(editor).to_have_attribute("data-language", "gpukernel")
    found = editor.evaluate(
        """(editor, colour) => [...editor.querySelectorAll(".cm-line")].slice(2).map(line =>
            [...line.querySelectorAll("span")]
                .filter(span => getComputedStyle(span).color === colour)
                .map(span => span.textContent).join(""))""",
        colour(editor, "note"),
    )
    assert dict(zip(lines, found, strict=True)) == lines


def test_commenting_twice_changes_nothing(notebook, page):
    book = notebook("")
    for text in (f"%%gpukernel\n{KERNEL}", f"\n%%gpukernel twice\n// why\n\n{KERNEL}\n"):
        for selection in (
            ["Control+a"],
            ["Control+Home"],
            ["Control+Home", *["Shift+ArrowDown"] * 3],
        ):
            book.type(0, text)
            for key in (*selection, "Control+/"):
                page.keyboard.press(key)
            assert source(page, 0) != text
            if selection == ["Control+a"]:
                assert compile(source(page, 0), "cell", "exec").co_names == ()
            page.keyboard.press("Control+/")
            assert source(page, 0) == text


def offers(page):
    """What Tab offers at the cursor."""
    page.keyboard.press("Tab")
    items = page.locator(".jp-Completer-item:visible .jp-Completer-match")
    expect(items.first).to_be_visible()
    found = sorted(items.all_inner_texts())
    page.keyboard.press("Escape")
    return found


def test_completion_has_the_names_of_includes_and_none_from_comments(notebook, page):
    book = notebook("")
    (book.folder / "far").mkdir()
    (book.folder / "far" / "deep.h").write_text('#define WI_DEEP 1\n#include "../near.h"\n')
    (book.folder / "near.h").write_text(
        '#include "deep.h"\n#pragma wb tune WI_NEAR = 1, 2  // WI_SAID = 3\n'
        "float WI_call(float WI_parameter) { float WI_local; }\n"
    )
    head = (
        '#include "near.h"\n#include "absent.h"\n/* 😀\n#pragma wb tune WI_GONE = 1\n*/\n'
        "#pragma wb let WI_A = 8 // 2, \\\n  WI_B = max(1, WI_key=2) // WI_C = prose here\n"
        'int WI_own; printf("WI_text"); // WI_note\n'
    )
    declared = ["WI_A", "WI_B", "WI_DEEP", "WI_NEAR"]
    for typed, offered in (
        ("#pragma wb require WI", declared),
        ("#pragma wb require 8 // WI", declared),
        ("x = WI", [*declared, "WI_call", "WI_own"]),
        ("#pr", ["pragma wb"]),
        ("  # pragma w", ["wb"]),
    ):
        book.type(0, f"%%gpukernel --include far\n{head}{typed}")
        assert offers(page) == offered
    book.type(0, f"%%gpukernel\n{KERNEL}\n#pragma wb let a = max(")
    assert [label for label in offers(page) if not label.isidentifier()] == []

    book.type(0, "%%gpukernel\n#pr")
    page.keyboard.press("Tab")
    expect(page.locator(".jp-Completer-item:visible")).to_have_count(1)
    page.keyboard.press("Enter")
    assert source(page, 0) == "%%gpukernel\n#pragma wb "

    (book.folder / "far" / "k.cl").write_text(
        '#include <workbench/portable.h>\n#include "deep.h"\n#pragma wb require WI'
    )
    book.command("docmanager:open", path=f"{book.folder.name}/far/k.cl")
    page.locator(".jp-FileEditor .cm-content").click()
    page.keyboard.press("Control+End")
    assert offers(page) == ["WI_DEEP", "WI_NEAR"]


def insert_built_in(page):
    page.evaluate(
        "() => jupyterapp.commands.execute('kernel-workbench:insert-built-in', {name: 'gemv'})"
    )


def test_the_first_shift_enter_runs_the_launchers_kernel(notebook, page):
    book = notebook("")
    book.command("launcher:create", cwd=book.folder.name)
    page.locator(".jp-LauncherCard", has_text="GPU Kernel").last.click()
    cells = page.get_by_role("tabpanel", name="Untitled.ipynb").locator(".jp-Cell")
    expect(cells.nth(1)).to_contain_text("%%gpukernel saxpy")
    expect(page.locator(".jp-Launcher:visible")).to_have_count(0)
    book._await_kernel()
    page.keyboard.press("Shift+Enter")
    expect(cells.nth(1).locator(".jp-OutputArea")).to_contain_text("GB/s")

    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    book.type(1, f"%%gpukernel\n{KERNEL}")
    page.keyboard.press("Shift+Enter")
    expect(cells.nth(1).locator(".wb-panel")).to_contain_text("twice")


def test_the_first_shift_enter_runs_an_inserted_built_in(notebook, page):
    book = notebook("")
    page.evaluate("() => void jupyterapp.commands.execute('kernel-workbench:insert-built-in')")
    page.locator(".jp-Dialog select").select_option("gemv")
    page.get_by_role("button", name="Insert", exact=True).click()
    expect(page.locator(".jp-Cell.jp-mod-active:focus-within")).to_contain_text("%%gpukernel gemv")
    page.keyboard.press("Shift+Enter")
    expect(book.cell(2).locator(".jp-OutputArea")).to_contain_text("GB/s")
    insert_built_in(page)
    starts = [cell.source.partition("\n")[0] for cell in book.save().cells if cell.source]
    assert starts == ["%load_ext workbench", "%%gpukernel gemv", "%%gpukernel gemv"]


def test_a_built_in_goes_only_into_a_python_notebook_in_front(notebook, page):
    book = notebook("")
    advice = page.get_by_text("Bring one to the front")
    enabled = "() => jupyterapp.commands.isEnabled('kernel-workbench:insert-built-in')"
    (book.folder / "k.cl").write_text(KERNEL)
    book.command("docmanager:open", path=f"{book.folder.name}/k.cl")
    page.locator(".jp-FileEditor .cm-content").click()
    assert not page.evaluate(enabled)
    insert_built_in(page)
    expect(advice).to_be_visible()

    book.command("docmanager:open", path=f"{book.folder.name}/test.ipynb")
    page.wait_for_function(enabled)
    page.evaluate(
        "() => jupyterapp.shell.currentWidget.model.setMetadata('language_info', {name: 'R'})"
    )
    assert not page.evaluate(enabled)
    insert_built_in(page)
    assert len(book.save().cells) == 1
