//! Scalars that wait in one lane of a vector register, where compilers put them when scalar registers run out.

use rustc_hash::FxHashSet;

use crate::ir::{Function, Lanes, Op, Value};

/// How many writes and phis are looked at for one read.
const REACH: usize = 1024;

/// What `read` finds, if it reads a fixed lane to which every path has written the same scalar.
pub(crate) fn reloaded(function: &Function, read: Value) -> Option<Value> {
    let [vector, lane] = function.operands_of(read, Lanes::Read)?;
    let lane = function.constant(lane)? as u32 % function.wave().lanes();
    let (mut pending, mut phis, mut only) = (vec![vector], FxHashSet::default(), None);
    for _ in 0..REACH {
        let Some(value) = pending.pop() else { return only };
        match function.written_lane(value) {
            Some((other, _, rest)) if other != lane => pending.push(rest),
            Some((_, data, _)) if *only.get_or_insert(data) == data && function.is_uniform(data) => {}
            None if function.op(value) == Op::Phi => {
                pending.extend(function.args(value).iter().filter(|&&arg| phis.insert(arg)))
            }
            _ => return None,
        }
    }
    None
}
