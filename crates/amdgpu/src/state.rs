//! All that the kernel driver keeps for one process.

use crate::buffer_table::Buffers;
use crate::caller::Caller;
use crate::fence::Jobs;
use crate::refusal::{Answer, Refusal};
use crate::timeline::{Syncobj, Syncobjs};
use doorbell::SubmissionId;
use rustix::fs::{MemfdFlags, memfd_create};
use std::collections::{HashMap, VecDeque};
use std::fs::File;

/// One context's submissions to one ring. Their sequence numbers start at 1.
#[derive(Default)]
pub(crate) struct Entity {
    pub last: u64,
    /// The latest of them, ending with `last`. Earlier ones have finished.
    pub recent: VecDeque<SubmissionId>,
}

#[derive(Default)]
pub(crate) struct Context {
    pub entities: HashMap<(u32, u32), Entity>,
    /// Whether one of its jobs faulted. It then takes no more.
    pub guilty: bool,
}

/// What a descriptor that the guest was given stands for.
#[derive(Clone)]
pub(crate) enum Token {
    Buffer(u32),
    Syncobj(Syncobj),
}

#[derive(Default)]
pub(crate) struct State {
    pub buffers: Buffers,
    pub contexts: HashMap<u32, Context>,
    pub lists: HashMap<u32, Vec<u32>>,
    pub syncobjs: Syncobjs,
    pub jobs: Jobs,
    /// The guest has gone, so no wait need go on.
    pub closed: bool,
    /// By inode.
    tokens: HashMap<u64, Token>,
    last_handle: u32,
}

impl State {
    pub fn new_handle(&mut self) -> u32 {
        self.last_handle += 1;
        self.last_handle
    }

    /// Gives the guest a descriptor for `token`. Importers learn a buffer's `size` by seeking to its end.
    pub fn export_token(&mut self, caller: &Caller, token: Token, size: u64) -> Answer<i32> {
        let file = File::from(memfd_create("doorbell-token", MemfdFlags::CLOEXEC)?);
        file.set_len(size)?;
        self.tokens.insert(rustix::fs::fstat(&file)?.st_ino, token);
        caller.open(&file)
    }

    pub fn import_token(&self, caller: &Caller, fd: i32) -> Answer<Token> {
        self.tokens.get(&caller.identify(fd)?).cloned().ok_or(Refusal::invalid("the descriptor is another device's"))
    }
}
