//! Which launches give each thread addresses of its own. The executor finds any plain add that races.

use adjoin::Launch;

use crate::{Kernel, numbers, zeros};

const PLACE: &str = "int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;";

fn kernel(body: &str) -> Kernel {
    Kernel::of(&format!("__global__ void k(int w, int h, int pitch, const double *x, double *y) {{ {PLACE} {body} }}"))
}

fn atomics(kernel: &Kernel, [grid, block]: [[u32; 3]; 2], sizes: [i32; 3], length: usize) -> u64 {
    let at: Vec<_> = sizes.map(Into::into).into_iter().chain([numbers(length, 1), zeros(length)]).collect();
    kernel.check(Launch { grid, block, ..Launch::new(1, 1) }, &at)
}

#[test]
fn rows_columns_pixels_and_voxels_need_no_atomics() {
    let (line, plane) = ([[2, 1, 1], [4, 1, 1]], [[2, 2, 1], [4, 2, 1]]);
    for (launch, body) in [
        (line, "if (i < w) { double s = 0; for (int c = 0; c < h; c++) s += sin(s + x[c * w + i]); y[i] = s; }"),
        (line, "if (i >= w) return; for (int c = 0; c < h; c++) y[i * h + c] = x[i * h + c] * x[i * h];"),
        (
            line,
            "if (i < w) { const double *p = x + i * h; double s = 1; for (int c = 0; c < h; c++) s *= *p++; y[w - 1 - i] = s; }",
        ),
        (line, "for (int c = threadIdx.x; c < w; c += blockDim.x) y[blockIdx.x * w + c] = sin(x[blockIdx.x * w + c]);"),
        (plane, "if (i < w && j < h) y[i * h + j] = x[(j * w + i) * 2] * x[(j * w + i) * 2 + 1];"),
        (plane, "if (i >= w || j >= h) return; y[j * pitch + i] = x[j * w + i] * x[(h + j) * w + i];"),
        (
            plane,
            "for (int r = j; r < h; r += gridDim.y * blockDim.y) for (int c = i; c < w + 4; c += gridDim.x * blockDim.x) \
                   y[r * (w + 4) + c] = sin(x[r * (w + 4) + c]);",
        ),
        (
            [[2, 2, 2], [4, 2, 2]],
            "int l = blockIdx.z * blockDim.z + threadIdx.z; size_t at = ((size_t)l * h + j) * w + i; \
                   if (i < w && j < h && l < 3) y[at] = sin(x[at]);",
        ),
    ] {
        assert_eq!(atomics(&kernel(body), launch, [7, 3, 8], 63), 0, "{body}");
    }
}

#[test]
fn rows_that_overlap_get_atomics() {
    let (plane, pixels) = ([[2, 2, 1], [4, 2, 1]], 7 * 3);
    let pitched = kernel("if (i < w && j < h) y[j * w + i] = sin(x[40 + j * pitch + i]);");
    for (pitch, expected) in [(7, 0), (9, 0), (-7, pixels), (6, pixels), (0, pixels)] {
        assert_eq!(atomics(&pitched, plane, [7, 3, pitch], 70), expected, "with a pitch of {pitch}");
    }
    let sentinel = kernel(
        "double s = 0; for (int c = 0; c != w; c += 2) { s += sin(x[i * w + c]); if (c >= h) break; } y[i] = s;",
    );
    assert_eq!(atomics(&sentinel, [[1, 1, 1], [4, 1, 1]], [3, 6, 0], 16), 16);
    let unguarded = kernel("y[j * 8 + i] = sin(x[j * w + i]);");
    assert_eq!([8, 7].map(|width| atomics(&unguarded, plane, [width, 0, 0], 32)), [0, 32]);
    let ragged = kernel(
        "double s = 0; int c = i; do s += sin(x[blockIdx.y * w + c]); while ((c += 8) < w); y[blockIdx.y * 8 + i] = s;",
    );
    assert_eq!([9, 5].map(|width| atomics(&ragged, [[2, 2, 1], [4, 1, 1]], [width, 0, 0], 18)), [0, 16]);
}

#[test]
fn a_stencil_gathers_along_its_warp() {
    let stencil = kernel("y[i] = x[i] * x[i + 1] + sin(x[i + 2]);");
    let warp_ends = 2 * 2;
    assert_eq!(atomics(&stencil, [[1, 1, 1], [64, 1, 1]], [0; 3], 66), 64 + warp_ends);
    let rows = kernel("if (i < w) y[j * w + i] = x[j * pitch + i] * x[j * pitch + i + 1] * x[(j + 1) * pitch + i];");
    atomics(&rows, [[2, 1, 1], [4, 5, 1]], [7, 0, 7], 43);
}

#[test]
fn sizes_may_be_quotients() {
    let halves = kernel("if (i < w / h) y[j * (w / h) + i] = sin(x[j * (w / h) + i]);");
    assert_eq!(atomics(&halves, [[2, 1, 1], [4, 2, 1]], [14, 2, 0], 14), 0);
}
