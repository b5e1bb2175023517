//! Gives each value its place in a frame.
//!
//! Rows are reused once a value's last use in its block has passed, so that a wave's working set
//! stays in the first-level cache. A value that outlives its block keeps its rows.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::arithmetic::{self, Slots};
use super::frame::{ROW, Shape, Step};
use super::lanes;
use crate::ir::{Alu, Function, Op, Type, Value};

pub(super) struct Layout<'a> {
    function: &'a Function,
    pub shape: Shape,
    /// Each value's rows or scalars, one for each dword of Words. A uniform B64 is one scalar.
    slots: Vec<[u32; 4]>,
    /// For each owner, the user after which its rows are free; `None` if they never are.
    last_user: Vec<Option<Value>>,
    free: Vec<usize>,
    /// Uniform values that have been put in rows: for the whole dispatch, or for this block.
    broadcasts: FxHashMap<Value, Slots>,
    local_broadcasts: Vec<Value>,
    /// The steps that fill what lasts a dispatch.
    pub setup: Vec<Step>,
}

/// Whether a value is in rows, and not in scalars.
pub(super) fn in_rows(function: &Function, value: Value) -> bool {
    !function.is_uniform(value) && function.ty(value) != Type::Bool
}

/// How many dwords a type has.
pub(super) fn dwords(ty: Type) -> usize {
    match ty {
        Type::Void => 0,
        Type::Bool | Type::B32 => 1,
        Type::B64 => 2,
        Type::Words(count) => count.into(),
    }
}

/// The value of which another is just one dword, and that dword.
pub(super) fn owner(function: &Function, value: Value) -> Option<(Value, usize)> {
    let dword = match function.op(value) {
        Op::Extract(dword) => dword.into(),
        Op::Alu(Alu::Lo) if in_rows(function, value) => 0,
        Op::Alu(Alu::Hi) if in_rows(function, value) => 1,
        _ => return None,
    };
    Some((function.args(value)[0], dword))
}

impl<'a> Layout<'a> {
    pub fn new(function: &'a Function, scratch_bytes: u32) -> Self {
        let mut last_user: Vec<Option<Value>> = vec![None; function.value_count()];
        let mut escapes = vec![false; function.value_count()];
        for user in function.values() {
            for &arg in function.args(user) {
                let arg = owner(function, arg).map_or(arg, |(owner, _)| owner);
                last_user[arg.index()] = Some(user);
                escapes[arg.index()] |= function.op(user) == Op::Phi
                    || function.block_of(user) != function.block_of(arg)
                    || matches!(function.op(arg), Op::Phi | Op::Input(_));
            }
        }
        last_user.iter_mut().zip(escapes).filter(|(_, escapes)| *escapes).for_each(|(user, _)| *user = None);
        let halves = function.wave().lanes() as usize / ROW;
        let mut layout = Self {
            function,
            // Scalar 0 stands for operands that an operation lacks.
            shape: Shape { halves, rows: 0, scalars: 1, scratch: scratch_bytes.div_ceil(4) as usize },
            slots: vec![[0; 4]; function.value_count()],
            last_user,
            free: Vec::new(),
            broadcasts: FxHashMap::default(),
            local_broadcasts: Vec::new(),
            setup: Vec::new(),
        };
        function.all_phis().for_each(|phi| _ = layout.define(phi));
        layout
    }

    /// A dword's rows that nothing has used.
    fn fresh_rows(&mut self) -> usize {
        self.shape.rows += self.shape.halves;
        self.shape.rows - self.shape.halves
    }

    /// A dword's rows that hold nothing now.
    pub fn spare_rows(&mut self) -> usize {
        self.free.pop().unwrap_or_else(|| self.fresh_rows())
    }

    pub fn release_rows(&mut self, rows: usize) {
        self.free.push(rows);
    }

    pub fn fresh_scalar(&mut self) -> usize {
        self.shape.scalars += 1;
        self.shape.scalars - 1
    }

    /// Makes room for a result. It shares none with its operands.
    pub fn define(&mut self, value: Value) -> [usize; 4] {
        let (rows, ty) = (in_rows(self.function, value), self.function.ty(value));
        for dword in 0..if !rows && ty == Type::B64 { 1 } else { dwords(ty) } {
            self.slots[value.index()][dword] = match (rows, self.last_user[value.index()]) {
                (false, _) => self.fresh_scalar(),
                (true, Some(_)) => self.spare_rows(),
                (true, None) => self.fresh_rows(),
            } as u32;
        }
        self.slots[value.index()].map(|slot| slot as usize)
    }

    /// Where a value is: its scalar, or its rows.
    pub fn slots(&self, value: Value) -> Slots {
        let (value, dword) = owner(self.function, value).unwrap_or((value, 0));
        let slots = self.slots[value.index()];
        [slots[dword], slots[(dword + 1) % 4]].map(|slot| slot as usize)
    }

    /// The rows of a number. A uniform one is put in rows first, by a step added to `steps`.
    pub fn rows(&mut self, value: Value, steps: &mut Vec<Step>) -> Slots {
        if in_rows(self.function, value) {
            return self.slots(value);
        }
        if let Some(&slots) = self.broadcasts.get(&value) {
            return slots;
        }
        let lasts = match self.function.op(value) {
            Op::Const(_) => true,
            Op::Input(input) => lanes::lasts_a_dispatch(input),
            _ => false,
        };
        let mut slots = [0; 2];
        for (dword, slot) in slots.iter_mut().enumerate().take(dwords(self.function.ty(value))) {
            *slot = if lasts { self.fresh_rows() } else { self.spare_rows() };
            let step = arithmetic::broadcast(*slot, self.slots(value)[0], dword);
            if lasts { &mut self.setup } else { &mut *steps }.push(step);
        }
        self.broadcasts.insert(value, slots);
        if !lasts {
            self.local_broadcasts.push(value);
        }
        slots
    }

    /// Frees the rows of the operands of which `user` is the last.
    pub fn passed(&mut self, user: Value) {
        let function = self.function;
        let owners: SmallVec<[Value; 6]> =
            function.args(user).iter().map(|&arg| owner(function, arg).map_or(arg, |(owner, _)| owner)).collect();
        for value in owners {
            if self.last_user[value.index()].take_if(|last| *last == user).is_some() && in_rows(function, value) {
                let rows = &self.slots[value.index()][..dwords(function.ty(value))];
                self.free.extend(rows.iter().map(|&row| row as usize));
            }
        }
    }

    /// Forgets the broadcasts of a block, or of an edge.
    pub fn end_block(&mut self) {
        for value in self.local_broadcasts.drain(..) {
            let slots = self.broadcasts.remove(&value).into_iter().flatten();
            self.free.extend(slots.take(dwords(self.function.ty(value))));
        }
    }
}
