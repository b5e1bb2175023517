//! Where a program finds the code outside itself that it calls or jumps to.

use rustc_hash::FxHashSet;

use crate::cfg::Listing;
use crate::ir::access::{AccessOp, Action, Transfer};
use crate::ir::{Alu, Function, Input, Op, Type, Value};
use crate::trace::{ADDRESS_MASK, TraceMemory};
use crate::{Config, Error, Result, eval, lower};

/// The most operations that an address may be made with.
const MAX_TERMS: u32 = 64;

/// The address of a fetch shader, of the shader after a prologue, or of an epilogue.
///
/// It is scalar arithmetic on user data, constants and what they point to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Callee(Term);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Term {
    Constant(u64),
    UserData(u8),
    /// With the type of its first operand.
    Alu(Alu, Type, Vec<Term>),
    /// The dword that lies so many past an address.
    Loaded(Box<Term>, u8),
}

impl Callee {
    /// That of a program that [calls out](crate::Code::calls_out). Only the code before the call is lowered.
    pub fn of(words: &[u32], config: &Config) -> Result<Self> {
        config.check()?;
        lower::lower(&Listing::up_to_calls(config.isa, words)?, config)?.callee.ok_or_else(Self::unknown)
    }

    /// What all of `pointers` are, if there are any.
    pub(crate) fn from_values(function: &Function, pointers: &[Value]) -> Result<Option<Self>> {
        let mut terms = pointers.iter().map(|&pointer| Term::new(function, pointer, &mut { MAX_TERMS }));
        let Some(first) = terms.next() else { return Ok(None) };
        if terms.any(|term| term != first) {
            return Err(Error::unsupported("jumps to more than one address outside a program"));
        }
        Ok(Some(Self(first.ok_or_else(Self::unknown)?)))
    }

    pub(crate) fn unknown() -> Error {
        Error::unsupported("a jump to an address that is computed at run time")
    }

    /// The address for one run, unless that needs user data or memory that is not there.
    pub fn address(&self, user_data: &[u32], memory: &mut impl TraceMemory) -> Option<u64> {
        self.0.evaluate(user_data, memory)
    }

    /// A bit for each word of user data that the address depends on.
    pub fn needed_user_data(&self) -> u64 {
        self.0.needed_user_data()
    }
}

impl Term {
    fn new(function: &Function, value: Value, budget: &mut u32) -> Option<Self> {
        *budget = budget.checked_sub(1)?;
        let value = through_phis(function, value)?;
        let (source, dword) = match function.op(value) {
            Op::Extract(dword) => (function.args(value)[0], dword),
            _ => (value, 0),
        };
        let args = function.args(source);
        Some(match function.op(source) {
            Op::Const(bits) => Self::Constant(bits),
            Op::Input(Input::UserData(word)) => Self::UserData(word),
            Op::Alu(op) => {
                let terms = args.iter().map(|&arg| Self::new(function, arg, budget));
                Self::Alu(op, function.ty(args[0]), terms.collect::<Option<_>>()?)
            }
            Op::Access(AccessOp::Pointer(Transfer { action: Action::Load(_), scalar: true, .. })) => {
                Self::Loaded(Box::new(Self::new(function, args[1], budget)?), dword)
            }
            _ => return None,
        })
    }

    fn evaluate(&self, user_data: &[u32], memory: &mut impl TraceMemory) -> Option<u64> {
        match self {
            Self::Constant(bits) => Some(*bits),
            Self::UserData(word) => user_data.get(usize::from(*word)).map(|&word| word.into()),
            Self::Alu(op, ty, terms) => {
                let mut args = [0; 3];
                for (arg, term) in args.iter_mut().zip(terms) {
                    *arg = term.evaluate(user_data, memory)?;
                }
                Some(eval::alu(*op, *ty, args))
            }
            Self::Loaded(base, dword) => {
                let address = base.evaluate(user_data, memory)?.wrapping_add(4 * u64::from(*dword));
                let mut word = [0];
                memory.read(address & ADDRESS_MASK & !3, &mut word).then_some(word[0].into())
            }
        }
    }

    fn needed_user_data(&self) -> u64 {
        match self {
            Self::Constant(_) => 0,
            Self::UserData(word) => 1u64.unbounded_shl((*word).into()),
            Self::Alu(_, _, terms) => terms.iter().fold(0, |words, term| words | term.needed_user_data()),
            Self::Loaded(base, _) => base.needed_user_data(),
        }
    }
}

/// The one value that every path brings. A register that a loop leaves alone still gets a phi there.
fn through_phis(function: &Function, value: Value) -> Option<Value> {
    let (mut pending, mut seen, mut only) = (vec![value], FxHashSet::default(), None);
    while let Some(value) = pending.pop() {
        if function.op(value) == Op::Phi {
            pending.extend(function.args(value).iter().filter(|&&arg| seen.insert(arg)));
        } else if *only.get_or_insert(value) != value {
            return None;
        }
    }
    only
}
