//! Between a capture's plain records and the API's types.

use crate::error::{Error, Result};
use capture::{Info, QueueKind, Record};
use cp::memory::GuestAddress;
use cp::{Buffer, Commands, Flip, Generation, Guest, Override, Queue, Ring, Submit, TileTables};

const NAMES: [(Generation, &str); 5] = [
    (Generation::Gfx7, "gfx7"),
    (Generation::Neo, "neo"),
    (Generation::Gfx10_1, "gfx10.1"),
    (Generation::Gfx10_3, "gfx10.3"),
    (Generation::Ps5, "ps5"),
];

/// The GPU that a capture was made on.
pub fn guest(info: &Info) -> Result<Guest> {
    let unknown = || {
        Error::invalid(format!(
            "INFO names the GPU {:?}: expected one of {}",
            info.gpu,
            NAMES.map(|(_, name)| name).join(", ")
        ))
    };
    let usual = Guest::new(NAMES.iter().find(|(_, name)| *name == info.gpu).ok_or_else(unknown)?.0);
    let tile_tables = match (info.tile_modes, info.macro_tile_modes) {
        (Some(tile_modes), Some(macro_tile_modes)) => Some(TileTables { tile_modes, macro_tile_modes }),
        (None, None) => None,
        _ => return Err(Error::invalid("INFO has only one of tile_modes and macro_tile_modes")),
    };
    Ok(Guest {
        gb_addr_config: info.gb_addr_config.unwrap_or(usual.gb_addr_config),
        render_backends: info.render_backends.unwrap_or(usual.render_backends),
        clock_khz: info.clock_khz.unwrap_or(usual.clock_khz),
        mc_arb_ramcfg: info.mc_arb_ramcfg.unwrap_or(usual.mc_arb_ramcfg),
        tile_tables,
        ..usual
    })
}

pub(crate) fn info(guest: &Guest, name: &str) -> Info {
    let gpu =
        NAMES.iter().find(|(generation, _)| *generation == guest.generation).expect("every generation has a name").1;
    Info {
        name: name.into(),
        producer: concat!("Doorbell ", env!("CARGO_PKG_VERSION")).into(),
        gpu: gpu.into(),
        gb_addr_config: Some(guest.gb_addr_config),
        render_backends: Some(guest.render_backends),
        clock_khz: Some(guest.clock_khz),
        mc_arb_ramcfg: Some(guest.mc_arb_ramcfg),
        tile_modes: guest.tile_tables.as_ref().map(|tables| tables.tile_modes),
        macro_tile_modes: guest.tile_tables.as_ref().map(|tables| tables.macro_tile_modes),
    }
}

pub(crate) fn queue(capture::Queue { kind, index }: capture::Queue) -> Queue {
    match kind {
        QueueKind::Graphics => Queue::Graphics(index),
        QueueKind::Compute => Queue::Compute(index),
    }
}

pub(crate) fn commands(pair: &capture::Buffer) -> Commands<'_> {
    fn buffer(commands: &capture::Commands) -> Buffer<'_> {
        match commands {
            capture::Commands::Guest { address, dwords } => Buffer::guest(*address, *dwords),
            capture::Commands::Inline(words) => Buffer::Host(words),
        }
    }
    Commands { draw: buffer(&pair.commands), constant: pair.constants.as_ref().map(buffer) }
}

pub(crate) fn queue_record(queue: Queue) -> capture::Queue {
    match queue {
        Queue::Graphics(index) => capture::Queue { kind: QueueKind::Graphics, index },
        Queue::Compute(index) => capture::Queue { kind: QueueKind::Compute, index },
    }
}

pub(crate) fn submit_records(submit: &Submit<'_>, flips: &[Flip]) -> impl Iterator<Item = Record> {
    flips.iter().map(|&flip| Record::Flip(flip_record(flip))).chain([submit_record(submit)])
}

fn submit_record(submit: &Submit<'_>) -> Record {
    let commands = |buffer: Buffer<'_>| match buffer {
        Buffer::Guest { address, dwords } => capture::Commands::Guest { address: address.get(), dwords },
        Buffer::Host(words) => capture::Commands::Inline(words.to_vec()),
    };
    let pair =
        |pair: &Commands<'_>| capture::Buffer { commands: commands(pair.draw), constants: pair.constant.map(commands) };
    let queue = queue_record(submit.queue);
    let after = submit.after.iter().map(|submission| submission.0 as u32).collect();
    Record::Submit(capture::Submit { queue, after, buffers: submit.commands.iter().map(pair).collect() })
}

pub(crate) fn flip(capture::Flip { port, buffer, mode, argument, label }: capture::Flip) -> Flip {
    Flip { port, buffer, mode, argument, label: (label != 0).then(|| label.into()) }
}

fn flip_record(Flip { port, buffer, mode, argument, label }: Flip) -> capture::Flip {
    capture::Flip { port, buffer, mode, argument, label: label.map_or(0, GuestAddress::get) }
}

pub(crate) fn ring(capture::Ring { address, dwords, read_pointer, .. }: capture::Ring) -> Option<Ring> {
    (dwords != 0).then(|| Ring { base: address.into(), dwords, read_pointer: read_pointer.into() })
}

pub(crate) fn ring_record(queue: u32, ring: Option<Ring>) -> capture::Ring {
    let (address, dwords, read_pointer) =
        ring.map_or((0, 0, 0), |ring| (ring.base.get(), ring.dwords, ring.read_pointer.get()));
    capture::Ring { queue, address, dwords, read_pointer }
}

pub(crate) fn action(action: &capture::Override) -> Override {
    match action {
        capture::Override::Skip => Override::Skip,
        capture::Override::Replace(code) => Override::Replace(code.clone()),
    }
}

pub(crate) fn override_record(hash: u64, action: Option<&Override>) -> Record {
    let action = action.map(|action| match action {
        Override::Skip => capture::Override::Skip,
        Override::Replace(code) => capture::Override::Replace(code.clone()),
    });
    Record::Override { hash, action }
}
