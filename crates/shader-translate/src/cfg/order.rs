//! Finds a graph's loops, gives each one a single entry, and puts the blocks in order.

use super::{Block, Exit, Graph};
use crate::error::{Error, Result};

/// How deeply loops may nest.
const MAX_LOOP_DEPTH: u32 = 64;
const UNSEEN: u32 = u32::MAX;

struct Arranger {
    blocks: Vec<Block>,
    order: Vec<usize>,
    /// For each block, the number of the innermost loop found so far that holds it.
    region: Vec<u32>,
    regions: u32,
    /// For each block, when the search first saw it and the earliest block that it leads back to.
    seen: Vec<[u32; 2]>,
}

pub(super) fn arrange(blocks: Vec<Block>) -> Result<Graph> {
    let count = blocks.len();
    let mut arranger =
        Arranger { blocks, order: Vec::new(), region: vec![0; count], regions: 0, seen: vec![[UNSEEN; 2]; count] };
    arranger.arrange(0, 0)?;
    Ok(Graph { blocks: arranger.blocks, order: arranger.order })
}

impl Arranger {
    /// Orders the region that `head` is in, with the edges back to `head` left out.
    fn arrange(&mut self, head: usize, depth: u32) -> Result<()> {
        if depth > MAX_LOOP_DEPTH {
            return Err(Error::Limit { what: "nested loops", limit: MAX_LOOP_DEPTH });
        }
        let (members, ends) = self.components(head);
        let components: Vec<&[usize]> = ends.windows(2).rev().map(|pair| &members[pair[0]..pair[1]]).collect();
        for &component in &components {
            self.regions += 1;
            component.iter().for_each(|&block| self.region[block] = self.regions);
        }
        let first_region = self.regions + 1 - components.len() as u32;

        // The edges that enter each component: their block and their side.
        let mut entering = vec![Vec::new(); components.len()];
        for &block in &members {
            for (side, &target) in self.blocks[block].exit.targets().iter().enumerate() {
                if self.region[target] > self.region[block] {
                    entering[(self.region[target] - first_region) as usize].push((block, side));
                }
            }
        }
        for (component, edges) in components.into_iter().zip(entering) {
            let first = component[0];
            if first == head || component.len() == 1 && !self.blocks[first].exit.targets().contains(&first) {
                self.order.push(first);
                continue;
            }
            let header = self.single_entry(component, &edges);
            self.blocks[header].is_header = true;
            component.iter().for_each(|&block| self.seen[block] = [UNSEEN; 2]);
            self.arrange(header, depth + 1)?;
        }
        Ok(())
    }

    /// The header of a loop. If it has several entries, every edge to one of them is led through
    /// a new header that chooses among them.
    fn single_entry(&mut self, component: &[usize], entering: &[(usize, usize)]) -> usize {
        let mut entries: Vec<usize> =
            entering.iter().map(|&(block, side)| self.blocks[block].exit.targets()[side]).collect();
        entries.sort_unstable();
        entries.dedup();
        let region = self.region[entries[0]];
        let mut chooser = entries[0];
        if entries.len() == 1 {
            return chooser;
        }
        for &entry in &entries[1..] {
            chooser = self.add(Exit::Choose { entry: entry as u32, targets: [entry, chooser] }, region);
        }
        let inside = component.iter().flat_map(|&block| [(block, 0), (block, 1)]);
        for (block, side) in entering.iter().copied().chain(inside) {
            let Some(&mut target) = self.blocks[block].exit.targets().get_mut(side) else { continue };
            if entries.binary_search(&target).is_ok() {
                let is_inside = self.region[block] == region;
                let stub = self.add(Exit::Enter { entry: target as u32, chooser }, if is_inside { region } else { 0 });
                self.blocks[block].exit.targets()[side] = stub;
                if !is_inside {
                    self.order.push(stub);
                }
            }
        }
        chooser
    }

    fn add(&mut self, exit: Exit, region: u32) -> usize {
        self.blocks.push(Block { nodes: 0..0, exit, is_header: false });
        self.region.push(region);
        self.seen.push([UNSEEN; 2]);
        self.blocks.len() - 1
    }

    /// Tarjan's strongly connected components, last first: their members, and where each one ends.
    fn components(&mut self, head: usize) -> (Vec<usize>, Vec<usize>) {
        const DONE: u32 = UNSEEN - 1;
        let (mut members, mut ends) = (Vec::new(), vec![0]);
        let (mut open, mut path, mut clock) = (vec![head], vec![(head, 0)], 0);
        self.seen[head] = [0; 2];
        while let Some((block, side)) = path.pop() {
            if let Some(&target) = self.blocks[block].exit.targets().get(side) {
                path.push((block, side + 1));
                if target == head || self.region[target] != self.region[head] {
                    continue;
                }
                if self.seen[target][0] == UNSEEN {
                    clock += 1;
                    self.seen[target] = [clock; 2];
                    open.push(target);
                    path.push((target, 0));
                } else {
                    self.seen[block][1] = self.seen[block][1].min(self.seen[target][0]);
                }
                continue;
            }
            let [first_seen, earliest] = self.seen[block];
            if first_seen == earliest {
                while let Some(member) = open.pop() {
                    self.seen[member][0] = DONE;
                    members.push(member);
                    if member == block {
                        break;
                    }
                }
                ends.push(members.len());
            } else if let Some(&(parent, _)) = path.last() {
                self.seen[parent][1] = self.seen[parent][1].min(earliest);
            }
        }
        (members, ends)
    }
}
