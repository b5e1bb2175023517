//! Turns a reducible graph into nested selections and loops.
//!
//! Blocks are placed along the dominator tree. Control that has to pass other blocks on its way
//! notes its target and falls through, and the blocks that it passes are guarded by that note. So
//! only the innermost loop is ever left or continued, which is all that SPIR-V allows.

use smallvec::SmallVec;

use crate::ir::{BlockId, Function, Terminator, Value};

/// How deeply selections nest. Past it, blocks follow each other under guards.
const MAX_DEPTH: u32 = 48;

/// A piece of structured code.
#[derive(Debug)]
pub(crate) enum Node {
    /// A block's phis and instructions.
    Block(BlockId),
    /// Gives the target's phis their values.
    Edge {
        source: BlockId,
        target: BlockId,
    },
    /// Notes the block that control is on its way to.
    Aim(BlockId),
    If {
        condition: Value,
        sides: [Vec<Node>; 2],
    },
    /// Runs if control is on its way to this block.
    Guard(BlockId, Vec<Node>),
    /// Its body never runs off its end.
    Loop(Vec<Node>),
    Break,
    Continue,
    Return,
}

pub(crate) struct Structure {
    pub nodes: Vec<Node>,
    /// For each block, whether any guard depends on control having noted it.
    pub is_noted: Vec<bool>,
    /// For each value, whether it is used outside the construct that computes it.
    pub escapes: Vec<bool>,
}

/// The blocks that control may be on its way to.
type Pending = SmallVec<[BlockId; 4]>;

struct Nester<'a> {
    function: &'a Function,
    /// The header of the innermost loop around each block, not counting one that the block heads.
    outer: Vec<Option<BlockId>>,
    /// The blocks that come after each block: first those inside the loop that it heads, if any.
    children: Vec<[SmallVec<[BlockId; 2]>; 2]>,
    /// How many blocks each one dominates.
    weight: Vec<u32>,
    /// The loops being built, and where their exits lead.
    loops: Vec<(BlockId, Pending)>,
    depth: u32,
    is_noted: Vec<bool>,
}

impl Structure {
    pub fn of(function: &Function) -> Self {
        let mut builder = Nester::new(function);
        let mut nodes = Vec::new();
        builder.sequence(vec![BlockId::ENTRY], &mut [BlockId::ENTRY].into_iter().collect(), &mut nodes);

        let mut scopes = Scopes { of_block: vec![0; function.blocks().len()], ends: Vec::new() };
        scopes.number(&nodes);
        let mut escapes = vec![false; function.value_count()];
        if scopes.ends.len() > 1 {
            function.for_each_use(|value, block| {
                if ![block, BlockId::ENTRY].contains(&function.block_of(value)) {
                    let home = scopes.of_block[function.block_of(value).index()];
                    escapes[value.index()] |= !(home..scopes.ends[home]).contains(&scopes.of_block[block.index()]);
                }
            });
        }
        Self { nodes, is_noted: builder.is_noted, escapes }
    }
}

/// Numbers constructs so that those inside one follow it.
struct Scopes {
    of_block: Vec<usize>,
    ends: Vec<usize>,
}

impl Scopes {
    fn number(&mut self, nodes: &[Node]) {
        let scope = self.ends.len();
        self.ends.push(0);
        for node in nodes {
            match node {
                Node::Block(block) => self.of_block[block.index()] = scope,
                Node::If { sides, .. } => sides.iter().for_each(|side| self.number(side)),
                Node::Guard(_, body) | Node::Loop(body) => self.number(body),
                _ => {}
            }
        }
        self.ends[scope] = self.ends.len();
    }
}

/// For each block, the header of the innermost loop that holds it and that it does not head.
fn enclosing_loops(function: &Function) -> Vec<Option<BlockId>> {
    let mut outer = vec![None; function.blocks().len()];
    for header in function.block_ids().rev() {
        let latches = function.block(header).predecessors.iter().copied();
        let mut pending: SmallVec<[BlockId; 8]> = latches.filter(|&source| source >= header).collect();
        while let Some(mut block) = pending.pop() {
            while let Some(inner) = outer[block.index()] {
                block = inner;
            }
            if block != header {
                outer[block.index()] = Some(header);
                pending.extend(function.block(block).predecessors.iter().copied());
            }
        }
    }
    outer
}

impl<'a> Nester<'a> {
    fn new(function: &'a Function) -> Self {
        let count = function.blocks().len();
        let mut builder = Self {
            function,
            outer: enclosing_loops(function),
            children: std::iter::repeat_with(Default::default).take(count).collect(),
            weight: vec![1; count],
            loops: Vec::new(),
            depth: 0,
            is_noted: vec![false; count],
        };
        for block in function.block_ids().rev().filter(|&block| block != BlockId::ENTRY) {
            // A block that lies outside a loop around its dominator comes after that loop.
            let (mut parent, mut is_after) = (function.block(block).dominator, false);
            builder.weight[parent.index()] += builder.weight[block.index()];
            let mut around = if function.is_loop_header(parent) { Some(parent) } else { builder.outer[parent.index()] };
            while let Some(header) = around.filter(|_| around != builder.outer[block.index()]) {
                (parent, is_after, around) = (header, true, builder.outer[header.index()]);
            }
            builder.children[parent.index()][usize::from(is_after)].push(block);
        }
        builder
    }

    /// Places the blocks of `stack`, from its top, each followed by its children.
    fn sequence(&mut self, mut stack: Vec<BlockId>, pending: &mut Pending, nodes: &mut Vec<Node>) {
        while let Some(block) = stack.pop() {
            if pending.len() == 1 {
                pending.clear();
                self.place(block, &mut stack, pending, nodes);
                continue;
            }
            self.note(pending);
            pending.retain(|other| *other != block);
            let (mut body, mut onward) = (Vec::new(), Pending::new());
            if self.depth < MAX_DEPTH {
                self.subtree(block, &mut onward, &mut body);
            } else {
                self.place(block, &mut stack, &mut onward, &mut body);
            }
            nodes.push(Node::Guard(block, body));
            unite(pending, &onward);
        }
    }

    /// Places a block and all its children, inside a construct.
    fn subtree(&mut self, block: BlockId, pending: &mut Pending, nodes: &mut Vec<Node>) {
        self.depth += 1;
        pending.push(block);
        self.sequence(vec![block], pending, nodes);
        self.depth -= 1;
    }

    /// Places a block, or the whole loop that it heads, and stacks the blocks that come after.
    fn place(&mut self, block: BlockId, stack: &mut Vec<BlockId>, pending: &mut Pending, nodes: &mut Vec<Node>) {
        if !self.function.is_loop_header(block) {
            return self.block(block, stack, pending, nodes);
        }
        self.loops.push((block, Pending::new()));
        let (mut body, mut inside) = (Vec::new(), Vec::new());
        self.block(block, &mut inside, pending, &mut body);
        self.sequence(inside, pending, &mut body);
        // What is still pending came out of an inner loop, for this header or for a block further out.
        if pending[..] == [block] {
            body.push(Node::Continue);
        } else if !pending.is_empty() {
            if pending.contains(&block) {
                self.note(pending);
                body.push(Node::Guard(block, vec![Node::Continue]));
            }
            body.push(Node::Break);
        }
        pending.retain(|other| *other != block);
        unite(pending, &self.loops.pop().unwrap_or((block, Pending::new())).1);
        nodes.push(Node::Loop(body));
        stack.extend(&self.children[block.index()][1]);
    }

    fn block(&mut self, block: BlockId, stack: &mut Vec<BlockId>, pending: &mut Pending, nodes: &mut Vec<Node>) {
        nodes.push(Node::Block(block));
        let mut children = std::mem::take(&mut self.children[block.index()][0]);
        match self.function.block(block).terminator {
            Terminator::Return => nodes.push(Node::Return),
            Terminator::Jump(target) => self.go(block, target, pending, nodes),
            Terminator::Branch { condition, then, otherwise } => {
                let targets = [then, otherwise];
                let is_own = targets.map(|target| {
                    let sources = self.function.block(target).predecessors.iter();
                    self.depth < MAX_DEPTH
                        && children.contains(&target)
                        && sources.filter(|&&source| source < target).count() == 1
                });
                let weight = |side: usize| if is_own[side] { self.weight[targets[side].index()] } else { 0 };
                let order = if weight(0) <= weight(1) { [0, 1] } else { [1, 0] };
                let mut sides = [Vec::new(), Vec::new()];
                for side in order {
                    let (target, mut onward) = (targets[side], Pending::new());
                    // If the lighter side does not come back, the other can simply follow.
                    if is_own[side] && (side == order[0] || !pending.is_empty()) {
                        children.retain(|child| *child != target);
                        sides[side].push(Node::Edge { source: block, target });
                        self.subtree(target, &mut onward, &mut sides[side]);
                    } else {
                        self.go(block, target, &mut onward, &mut sides[side]);
                    }
                    unite(pending, &onward);
                }
                nodes.push(Node::If { condition, sides });
            }
        }
        stack.extend(children);
    }

    fn go(&mut self, source: BlockId, target: BlockId, pending: &mut Pending, nodes: &mut Vec<Node>) {
        nodes.push(Node::Edge { source, target });
        match self.loops.last_mut() {
            Some((header, _)) if *header == target => nodes.push(Node::Continue),
            Some((header, exits)) if self.outer[target.index()] != Some(*header) => {
                unite(exits, &[target]);
                nodes.extend([Node::Aim(target), Node::Break]);
            }
            _ => {
                unite(pending, &[target]);
                nodes.push(Node::Aim(target));
            }
        }
    }

    fn note(&mut self, pending: &Pending) {
        pending.iter().for_each(|block| self.is_noted[block.index()] = true);
    }
}

fn unite(set: &mut Pending, more: &[BlockId]) {
    for block in more {
        if !set.contains(block) {
            set.push(*block);
        }
    }
}
