//! Finding the program at an address. Programs are kept by their content, so rewritten code is lowered again.

use crate::reads::Reads;
use hashlink::LinkedHashMap;
use memory::GuestAddress;
use operations::Cause;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use shader_translate::geometry::MeshLimits;
use shader_translate::link::{CodeMemory, Run, link};
use shader_translate::trace::TraceMemory;
use shader_translate::{Code, Config, Isa, Program};
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Past this many programs, those that nothing uses are dropped.
const KEPT_PROGRAMS: usize = 1 << 15;
/// Past this many addresses, or variants at one, a queue forgets the oldest, and asks the shared cache again.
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

    /// The epoch in which memory was last seen to hold it.
    checked: u64,
    variants: Vec<Variant>,
}

/// A program that was made from a site's code.
#[derive(Clone)]
struct Variant {
    /// What the guest's code says.
    linked: Arc<Program>,
    /// What runs, which differs if the frontend has replaced the code.
    program: Arc<Program>,
}

/// One queue's way to the shared cache, which takes no lock and hashes no code for a program that it has seen.
#[derive(Default)]
pub(crate) struct Programs {
    sites: LinkedHashMap<GuestAddress, Site, FxBuildHasher>,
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
        while self.sites.len() > KEPT_SITES {
            self.sites.pop_front();
        }
        if version != self.version {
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
        reads: &mut dyn Reads,
        config: &Config,
        run: &Run<'_>,
    ) -> Result<Arc<Program>, Cause> {
        let (address, isa) = (GuestAddress::new(run.address), config.isa);
        let site = self.site(reads, address, isa)?;
        let mut alike: SmallVec<[Variant; 2]> = SmallVec::new();
        for variant in site.variants.iter().rev().filter(|variant| variant.linked.config() == config) {
            if !variant.linked.has_jumps() {
                return Ok(variant.program.clone());
            }
            alike.push(variant.clone());
        }
        let words = site.words.clone();
        let mut memory = GuestCode { programs: self, reads, isa };
        if let Some(variant) = alike.into_iter().find(|variant| variant.linked.is_linked_for(run, &mut memory)) {
            return Ok(variant.program);
        }

        let lower = |code| cache.get((code, config.clone()));
        let linked = link(words.to_vec(), run, &mut memory, lower)?;
        let program = match memory.programs.overrides.get(&linked.code().hash()) {
            Some(Override::Replace(words)) => link(words.clone(), run, &mut memory, lower)?,
            _ => linked.clone(),
        };
        self.met_new = true;
        let variants = &mut self.sites.entry(address).or_insert_with(Site::default).variants;
        if variants.len() == KEPT_VARIANTS {
            variants.remove(0);
        }
        variants.push(Variant { linked, program: program.clone() });
        Ok(program)
    }

    /// The site at `address`, with the code that is there now.
    #[inline]
    fn site(&mut self, reads: &mut dyn Reads, address: GuestAddress, isa: Isa) -> Result<&Site, Cause> {
        let site = self.sites.entry(address).or_insert_with(Site::default);
        if site.checked != self.epoch {
            // The old code may be longer than the new, so the comparison is only noted if it holds.
            if site.words.is_empty() || !reads.confirm(address, &site.words, &mut self.found) {
                let words = read_code(reads, address, isa, &[], &mut self.found)?;
                *site = Site { words: words.into(), ..Site::default() };
            }
            site.checked = self.epoch;
        }
        Ok(site)
    }
}

/// Guest memory, as linking reads it.
struct GuestCode<'a, 'r> {
    programs: &'a mut Programs,
    reads: &'a mut (dyn Reads + 'r),
    isa: Isa,
}

impl TraceMemory for GuestCode<'_, '_> {
    fn read(&mut self, address: u64, words: &mut [u32]) -> bool {
        TraceMemory::read(&mut self.reads, address, words)
    }
}

impl CodeMemory for GuestCode<'_, '_> {
    type Error = Cause;

    fn code(&mut self, address: u64, entries: &[u32]) -> Result<Vec<u32>, Cause> {
        read_code(self.reads, GuestAddress::new(address), self.isa, entries, &mut self.programs.found)
    }

    /// A site is compared with memory only once while memory stands still, but lacks what only jumps lead to.
    fn holds(&mut self, address: u64, words: &[u32]) -> bool {
        let address = GuestAddress::new(address);
        self.programs.site(self.reads, address, self.isa).is_ok_and(|site| *site.words == *words)
            || self.reads.confirm(address, words, &mut self.programs.found)
    }
}

fn read_code(
    reads: &mut dyn Reads,
    address: GuestAddress,
    isa: Isa,
    entries: &[u32],
    found: &mut Vec<u32>,
) -> Result<Vec<u32>, Cause> {
    let mut reached = 1;
    let code = Code::read_from(isa, entries, |offset, words| {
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
