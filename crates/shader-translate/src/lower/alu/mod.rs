//! What the scalar, vector and cross-lane opcodes compute, once for all generations and types.

/// Builds nested operations, innermost first: `ir!(cx, add(mul(a, b), u32(1)))`.
///
/// Each call is a method of `cx`. Any other argument is one token, or an expression in braces.
macro_rules! ir {
    (@call $cx:ident $method:ident [$($bound:ident)*] [$($next:tt)*] $($rest:tt)*) => {{
        let argument = ir!($cx, $($next)*);
        ir!(@call $cx $method [$($bound)* argument] $($rest)*)
    }};
    (@call $cx:ident $method:ident [$($bound:ident)*]) => { $cx.$method($($bound),*) };
    ($cx:ident, $method:ident($($head:tt $(($($inner:tt)*))?),* $(,)?)) => {
        ir!(@call $cx $method [] $([$head $(($($inner)*))?])*)
    };
    ($cx:ident, { $value:expr }) => { $value };
    ($cx:ident, $value:tt) => { $value };
}

mod bits;
mod compare;
mod control;
mod convert;
mod division;
mod float;
mod forks;
mod integer;
mod lanes;
mod operand;
mod real;
mod relative;
mod rounding;
mod scalar;
pub(crate) mod soft_float;
mod vector;

pub(crate) use control::branch_condition;
pub(crate) use forks::resumes_next;
pub(crate) use lanes::shuffle;
pub(crate) use operand::{source, source64};
pub(crate) use real::Real;
pub(crate) use scalar::scalar;
pub(crate) use vector::vector;
