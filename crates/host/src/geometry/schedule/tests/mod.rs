//! The real kernels, on scratch memory that the tests fill and read.

mod assembly;
mod vectors;

use std::sync::Arc;

use super::super::record;
use super::super::scratch::Limits;
use super::*;
use crate::vk::{self, Location};
use crate::{HostBackend, HostDevice, HostOptions};
use memory::Memory;

struct Bench {
    scratch: vk::Buffer,
    backend: HostBackend,
    arena: Arena,
    /// What stands in for the guest's index buffer.
    indices: Region,
}

impl Bench {
    fn new() -> Self {
        let options = HostOptions { cache_folder: None, ..HostOptions::default() };
        let backend = HostBackend::new(HostDevice::open(None).unwrap(), Arc::new(Memory::new()), &options).unwrap();
        let device = backend.with_recorder(|recorder| Ok(recorder.cx.device().clone())).unwrap();
        let scratch = vk::Buffer::new(&device, 64 << 20, Location::Host).unwrap();
        Self { scratch, backend, arena: Arena::new(Limits::of(&device)), indices: Region::default() }
    }

    fn words(&self, region: Region) -> &[u32] {
        bytemuck::cast_slice(&self.scratch.bytes()[region.offset as usize..][..region.len as usize])
    }

    fn write(&mut self, region: Region, words: &[u32]) {
        self.scratch.bytes_mut()[region.offset as usize..][..size_of_val(words)]
            .copy_from_slice(bytemuck::cast_slice(words));
    }

    fn run(&self, steps: &Steps) {
        let run = |recorder: &mut crate::recorder::Recorder| {
            for step in &steps.0 {
                let Step::Kernel(step) = step else { panic!("{step:?} is no kernel") };
                let mut step = step.clone();
                if let KernelBuffer::Indices = step.bindings[0] {
                    step.bindings[0] = KernelBuffer::Scratch(self.indices);
                }
                record::kernel(recorder, &step, Some(self.scratch.whole()), None)?;
            }
            Ok(recorder.cx.finish()?)
        };
        self.backend.with_recorder(run).unwrap();
    }

    /// The records of the vertices of each primitive in a round's groups, in order.
    fn primitives(&self, round: Round, buffers: &Buffers, corners: usize) -> Vec<Vec<[u32; 4]>> {
        let [headers, vertices, primitives] =
            group_bindings(buffers).map(|region| self.words(region).as_chunks::<4>().0);
        let lanes = GROUP_LANES as usize;
        let mut found = Vec::new();
        for (group, &[vertex_count, count, ..]) in headers[..self.words(round.groups())[0] as usize].iter().enumerate()
        {
            for primitive in &primitives[group * lanes..][..count as usize] {
                let vertices = &vertices[group * lanes..][..vertex_count as usize];
                found.push(
                    (0..corners).map(|n| vertices[(primitive[n / 3] >> (10 * (n % 3)) & 0x1ff) as usize]).collect(),
                );
            }
        }
        found
    }
}
