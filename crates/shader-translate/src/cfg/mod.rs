//! The control-flow graph of machine code.

mod listing;
mod order;
mod successors;

use std::ops::Range;

pub(crate) use listing::{Listing, Node};
pub(crate) use successors::Step;

use crate::error::Result;

/// How a block of machine code ends. Blocks are named by their place in [`Graph::blocks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    End,
    Jump(usize),
    /// By the last instruction's condition: where it leads when taken, and when not.
    Branch([usize; 2]),
    /// Notes which entry of a loop with several is meant, and goes to the block that chooses.
    Enter {
        entry: u32,
        chooser: usize,
    },
    /// To the first block if this entry is meant, and otherwise to the second.
    Choose {
        entry: u32,
        targets: [usize; 2],
    },
}

impl Exit {
    fn targets(&mut self) -> &mut [usize] {
        match self {
            Self::End => &mut [],
            Self::Jump(target) | Self::Enter { chooser: target, .. } => std::slice::from_mut(target),
            Self::Branch(targets) | Self::Choose { targets, .. } => targets,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    /// Its instructions, in [`Listing::nodes`].
    pub nodes: Range<usize>,
    pub exit: Exit,
    /// Whether it heads a loop.
    pub is_header: bool,
}

/// A reducible graph whose first block is the entry.
pub(crate) struct Graph {
    pub blocks: Vec<Block>,
    /// The blocks in an order in which only back edges go back, and each loop is in one piece.
    pub order: Vec<usize>,
}

impl Graph {
    pub fn new(listing: &Listing) -> Result<Self> {
        let nodes = &listing.nodes;
        let mut starts_block = vec![false; nodes.len() + 1];
        starts_block[0] = true;
        for (index, node) in nodes.iter().enumerate().filter(|(index, node)| node.exit != Exit::Jump(index + 1)) {
            starts_block[index + 1] = true;
            node.exit.clone().targets().iter().for_each(|&target| starts_block[target] = true);
        }
        let starts: Vec<usize> = (0..=nodes.len()).filter(|&index| starts_block[index]).collect();

        // The entry is a block of its own, so that no loop leads back to it.
        let first = if nodes.is_empty() { Exit::End } else { Exit::Jump(1) };
        let mut blocks = vec![Block { nodes: 0..0, exit: first, is_header: false }];
        blocks.extend(starts.windows(2).map(|pair| {
            let mut exit = nodes[pair[1] - 1].exit;
            exit.targets().iter_mut().for_each(|target| *target = starts.partition_point(|start| start <= target));
            Block { nodes: pair[0]..pair[1], exit, is_header: false }
        }));
        order::arrange(blocks)
    }
}
