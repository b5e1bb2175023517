//! The instructions that use each value.

use super::{Function, Value};

/// The users of every live value of a function. Branches are not among them.
pub struct Users {
    starts: Vec<u32>,
    users: Vec<Value>,
}

impl Users {
    /// Finds them.
    pub fn of(function: &Function) -> Self {
        let mut starts = vec![0u32; function.value_count() + 1];
        function.values().for_each(|user| function.args(user).iter().for_each(|arg| starts[arg.index()] += 1));
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut users = vec![Value(0); total as usize];
        function.values().for_each(|user| {
            for arg in function.args(user) {
                starts[arg.index()] -= 1;
                users[starts[arg.index()] as usize] = user;
            }
        });
        Self { starts, users }
    }

    /// The users of one value, once for each use.
    pub fn get(&self, value: Value) -> &[Value] {
        &self.users[self.starts[value.index()] as usize..self.starts[value.index() + 1] as usize]
    }
}
