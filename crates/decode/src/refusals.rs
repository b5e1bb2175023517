//! Faults for the fields that Doorbell knows, and can neither honour nor ignore.

use crate::register_file::RegisterFile;
use operations::Cause;
use pm4::registers::{Family, Field};

impl RegisterFile {
    /// Fails if the `n`th of any of `fields` is set.
    #[inline(always)]
    pub(crate) fn refuse(&self, fields: &[Field], n: usize) -> Result<(), Cause> {
        let set = fields.iter().fold(0, |set, field| set | self.get(field.register().at(n)) & field.mask());
        if set == 0 { Ok(()) } else { Err(self.refusal(fields, n)) }
    }

    #[cold]
    fn refusal(&self, fields: &[Field], n: usize) -> Cause {
        let field = fields.iter().map(|field| field.at(n)).find(|&field| self.is_set(field)).expect("one is set");
        let register = field.register();
        let described = [Family::Rdna, Family::Gcn].into_iter().filter_map(|family| register.describe(family));
        match described.flat_map(|all| all.fields(field.mask())).find(|&(_, value)| value != 0) {
            Some((name, _)) => Cause::unsupported(format!("{register}.{name} = {}", self.field(field))),
            None => Cause::unsupported(format!("{register} = {:#x}", self.field(field))),
        }
    }
}
