"""The panel of a HIP kernel on a machine without a card."""

from playwright.sync_api import expect

CELL = """%%gpukernel --device emulator
#pragma wb size m = 1024, k = 512
#pragma wb tune WAVES = 1, 2, 4
#pragma wb require m % 64 == 0, k % 16 == 0
#pragma wb in A[m, k]: float16, B[16, k]: float16
#pragma wb out C[m, 16]
#pragma wb launch grid = m // (16 * WAVES), block = 64 * WAVES
#pragma wb expect C = A @ B.T
typedef _Float16 Halves __attribute__((ext_vector_type(4)));
typedef float Sums __attribute__((ext_vector_type(4)));
__global__ void product(int k, const Halves *A, const Halves *B, float *C) {
const int lane = threadIdx.x % 64, top = 16 * (blockIdx.x * (WAVES % 4) + threadIdx.x / 64);
Sums d = 0;
for (int i = lane / 16; i < k / 4; i += 4) {
const Halves a = A[(top + lane % 16) * k / 4 + i], b = B[lane % 16 * k / 4 + i];
d = __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, d, 0, 0, 0);
}
for (int i = 0; i < 4; ++i) C[(top + lane / 16 * 4 + i) * 16 + lane % 16] = d[i];
}"""


def test_the_verdict_the_layout_and_the_assembly_follow_the_knobs(notebook, page):
    book = notebook("%load_ext workbench", CELL)
    book.run(0)
    panel = book.run(1).locator(".wb-panel")
    expect(panel).to_contain_text("emulated on the CPU")
    page.wait_for_timeout(4000)
    panel.get_by_role("tab", name="Roofline").click()
    expect(panel).to_contain_text("Emulated gfx942 gives none")
    panel.get_by_role("tab", name="Layout").click()
    expect(panel).to_contain_text("v_mfma_f32_16x16x16_f16")
    page.wait_for_timeout(1000)
    panel.get_by_role("tab", name="Assembly").click()
    expect(panel.locator(".wb-linked")).to_contain_text("v_mfma_f32_16x16x16_f16")
    expect(panel).to_contain_text("occupancy 8")
    panel.get_by_role("slider").first.focus()
    page.keyboard.press("End")
    page.wait_for_timeout(8000)
    expect(panel).to_contain_text("was never written")  # WAVES % 4 is a fault at 4
