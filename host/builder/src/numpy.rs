//! Changes to numpy's 32-bit binary, mostly for a default integer of 64 bits. `numpy_setup.py` does
//! the rest.
//!
//! The offsets are those that `wasm-objdump -d` shows for the pinned wheel, and the names are of
//! numpy's C source. Type numbers 7 and 8 are `long` and `unsigned long`, and 9 and 10 have 64 bits.
//! `_builtin_descrs` is at 355392 from global 0, the module's base.

use crate::emscripten::{Edit, Fixes};

const INT64: &str = "i32.const 9";

const MULTIARRAY: &[Edit] = &[
    // discover_descriptor_from_pylong and int_default_descriptor: a Python int.
    (0xabc76, INT64),
    (0xabc9a, INT64),
    (0xabcba, INT64),
    // int_common_dtype: a bool with a Python int. This is the address of int64's DType.
    (0xabce6, "global.get 0  i32.load offset=355428  i32.const 4  i32.add"),
    // PyArray_ArangeObj, and _convert_from_type for `dtype=int`.
    (0xc7d3f, INT64),
    (0xd1a5e, INT64),
    // mark_pyscalar_operand with its placeholder, and py_resolve_dtypes_generic.
    (0x1bae4a, INT64),
    (0x126d1c, INT64),
    (0x1c07f4, INT64),
    // try_trivial_scalar_call: a unary ufunc of a Python int.
    (0x1b6e9c, "i64.extend_i32_s  i64.store offset=2048"),
    (0x1b6ea0, INT64),
    // reducelike_promote_and_resolve: sums and products have the DType of uint64 if the type
    // number in local 12 is unsigned (the bits of 0x554), and else that of int64.
    (
        0x1c1283,
        "drop  global.get 0
         (select (i32.const 40) (i32.const 36)
             (i32.and (i32.shr_u (i32.const 0x554) (local.get 12)) (i32.const 1)))
         i32.add  i32.load offset=355392  i32.load offset=4",
    ),
    // PyArray_MapIterCheckIndices: an index is checked before it is cut to 32 bits.
    (0xf3aa3, INT64),
    (0xf3cb1, "i64.load  f64.convert_i64_s  i32.trunc_sat_f64_s"),
    // array_subscript calls that for a single array of indices too.
    (0xf1893, "drop  i32.const 0"),
    // PyArray_DescrFromType: the letters of 7 and 8 (l, n, p and their capitals) name 9 and 10.
    (
        0x2e298,
        "i32.load16_u  local.tee 1
         (i32.shl (i32.lt_u (i32.sub (local.get 1) (i32.const 7)) (i32.const 2)) (i32.const 1))
         i32.add",
    ),
    // When the module is loaded, the `char` of those four therefore becomes i, I, l and L.
    (
        0x126d18,
        "(i32.store8 offset=13 (i32.load offset=355420 (global.get 0)) (i32.const 0x69))
         (i32.store8 offset=13 (i32.load offset=355424 (global.get 0)) (i32.const 0x49))
         (i32.store8 offset=13 (i32.load offset=355428 (global.get 0)) (i32.const 0x6c))
         (i32.store8 offset=13 (i32.load offset=355432 (global.get 0)) (i32.const 0x4c))
         i32.const 0",
    ),
];

/// Those whose type differs from what their `PyMethodDef` or `PyGetSetDef` says, of all entries in
/// the module's data: two getters of `_array_converter`, and the functions of `__copy__`,
/// `_supports_unaligned`, `_get_castingimpl`, setting `ndarray.dtype`, and `__reduce__`.
const SHORT_FUNCTIONS: &[u32] = &[3650, 3651, 2732, 3669, 3769, 4244, 6107];

pub(crate) fn fixes(module: &str) -> Fixes {
    match module {
        "numpy._core._multiarray_umath" => {
            Fixes { edits: MULTIARRAY, short_functions: SHORT_FUNCTIONS }
        }
        _ => Fixes::default(),
    }
}
