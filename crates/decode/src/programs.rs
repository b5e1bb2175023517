//! Finding the program at an address. Programs are kept by their content, so rewritten code is lowered again.

use crate::reads::Reads;
use memory::GuestAddress;
use operations::Cause;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use shader_translate::geometry::MeshLimits;
use shader_translate::{Callee, Code, Config, Isa, Program};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Past this many programs, those that nothing uses are dropped.
const KEPT_PROGRAMS: usize = 1 << 15;
/// Past this many addresses, or variants at one, a queue forgets them and asks the shared cache again.
const KEPT_SITES: usize = 1 << 14;
const KEPT_VARIANTS: usize = 32;

/// What to do in place of running a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Override {
    /// Step over every draw and dispatch that uses it.
    Skip,
    /// Run this machine code, with the same registers.
    Replace(Vec<u32>),
}

type Overrides = Arc<FxHashMap<u64, Override>>;

/// The programs of every queue.
#[derive(Default)]
pub struct ProgramCache {
    programs: Mutex<FxHashMap<(Code, Config), Arc<Program>>>,
    overrides: Mutex<Overrides>,
    /// How often the overrides have changed.
    version: AtomicU64,
    /// What the backend's mesh shaders have room for, if it has them.
    pub(crate) mesh_limits: Option<MeshLimits>,
}

impl ProgramCache {
    /// An empty cache, for a backend with these [limits](operations::Backend::mesh_limits).
    pub fn new(mesh_limits: Option<MeshLimits>) -> Self {
        Self { mesh_limits, ..Self::default() }
    }

    /// Sets or removes what is done in place of the program with this hash.
    pub fn set_override(&self, hash: u64, action: Option<Override>) {
        let mut overrides = self.overrides.lock();
        match action {
            Some(action) => Arc::make_mut(&mut overrides).insert(hash, action),
            None => Arc::make_mut(&mut overrides).remove(&hash),
        };
        self.version.fetch_add(1, Ordering::Release);
    }

    pub(crate) fn get(&self, key: (Code, Config)) -> Result<Arc<Program>, Cause> {
        if let Some(program) = self.programs.lock().get(&key) {
            return Ok(program.clone());
        }
        let _lowering = tracing::debug_span!("lower").entered();
        let program = Arc::new(Program::new(key.0.clone(), key.1.clone())?);
        let mut programs = self.programs.lock();
        if programs.len() >= KEPT_PROGRAMS && programs.len().is_multiple_of(KEPT_PROGRAMS) {
            programs.retain(|_, program| Arc::strong_count(program) > 1);
        }
        Ok(programs.entry(key).or_insert(program).clone())
    }
}

/// The code that was last found at an address.
#[derive(Default)]
struct Site {
    words: Arc<[u32]>,
    calls_out: bool,
    /// The epoch in which memory was last seen to hold it.
    checked: u64,
    variants: Vec<Variant>,
}

/// A program, after the subroutine that it was made with.
type Variant = (Option<Arc<[u32]>>, Arc<Program>);

/// One queue's way to the shared cache, which takes no lock and hashes no code for a program that it has seen.
#[derive(Default)]
pub(crate) struct Programs {
    sites: FxHashMap<GuestAddress, Site>,
    overrides: Overrides,
    version: u64,
    epoch: u64,
    found: Vec<u32>,
    pub met_new: bool,
}

impl Programs {
    /// Takes up the frontend's latest overrides.
    pub fn begin(&mut self, cache: &ProgramCache) {
        self.met_new = false;
        let version = cache.version.load(Ordering::Acquire);
        if version != self.version || self.sites.len() > KEPT_SITES {
            self.sites.clear();
            (self.overrides, self.version) = (cache.overrides.lock().clone(), version);
        }
    }

    pub fn new_epoch(&mut self) {
        self.epoch += 1;
    }

    #[inline]
    pub fn is_skipped(&self, program: &Program) -> bool {
        !self.overrides.is_empty() && self.overrides.get(&program.code().hash()) == Some(&Override::Skip)
    }

    pub fn find(
        &mut self,
        cache: &ProgramCache,
        mut reads: &mut dyn Reads,
        address: GuestAddress,
        config: &Config,
        user_data: &[u32],
    ) -> Result<Arc<Program>, Cause> {
        let mut site = self.site(reads, address, config.isa)?;
        let mut subroutine = None;
        if site.calls_out {
            let alike = site.variants.iter().find(|(_, program)| program.config() == config);
            let called = match alike.and_then(|(_, program)| program.callee()) {
                Some(callee) => callee.address(user_data, &mut reads),
                None => Callee::of(&site.words, config)?.address(user_data, &mut reads),
            };
            let unknown =
                || Cause::Shader("the pointer that it calls through is not in user data or mapped memory".into());
            let called = GuestAddress::new(called.ok_or_else(unknown)?);
            subroutine = Some(self.site(reads, called, config.isa)?.words.clone());
            site = self.site(reads, address, config.isa)?;
        }
        let known = site.variants.iter().find(|(called, program)| *called == subroutine && program.config() == config);
        if let Some((_, program)) = known {
            return Ok(program.clone());
        }
        let mut code = Code { words: site.words.to_vec(), subroutine: subroutine.as_deref().unwrap_or(&[]).to_vec() };
        if let Some(Override::Replace(words)) = self.overrides.get(&code.hash()) {
            code.words.clone_from(words);
        }
        let program = cache.get((code, config.clone()))?;
        self.met_new = true;
        let variants = &mut self.sites.entry(address).or_default().variants;
        if variants.len() == KEPT_VARIANTS {
            variants.clear();
        }
        variants.push((subroutine, program.clone()));
        Ok(program)
    }

    /// The site at `address`, with the code that is there now.
    #[inline]
    fn site(&mut self, reads: &mut dyn Reads, address: GuestAddress, isa: Isa) -> Result<&Site, Cause> {
        let site = self.sites.entry(address).or_default();
        if site.checked != self.epoch {
            // The old code may be longer than the new, so the comparison is only noted if it holds.
            if site.words.is_empty() || !reads.confirm(address, &site.words, &mut self.found) {
                let words = read_code(reads, address, isa, &mut self.found)?;
                let calls_out = Code::calls_out(isa, &words);
                *site = Site { words: words.into(), calls_out, ..Site::default() };
            }
            site.checked = self.epoch;
        }
        Ok(site)
    }
}

fn read_code(reads: &mut dyn Reads, address: GuestAddress, isa: Isa, found: &mut Vec<u32>) -> Result<Vec<u32>, Cause> {
    let mut reached = 1;
    let code = Code::read(isa, |offset, words| {
        let count = reads.peek(address + 4 * u64::from(offset), words);
        if count > 0 {
            reached = reached.max(offset as usize + count);
        }
        count
    });
    // Code that does not decode may be stale, so all that was looked at counts as read.
    found.resize(code.as_ref().map_or(reached, Vec::len), 0);
    reads.read(address, found)?;
    let code = code?;
    if reads.is_unsettled() {
        return Err(Cause::Shader("its code has yet to be written".into()));
    } else if *found != code {
        // It changed meanwhile. Two notes that disagree make the check of this preparation fail.
        reads.note(address, &code);
    }
    Ok(code)
}
