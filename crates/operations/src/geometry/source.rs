//! The vertices of a staged draw, and how many primitives they make.

use crate::draw::state::Topology;
use crate::draw::vertices::{Indices, IndirectArguments, Primitive};
use crate::fault::Cause;
use memory::{GuestAddress, Span};

/// The most primitives in one draw, instances included.
const MAX_PRIMITIVES: u64 = 1 << 27;
/// The most indices in one draw whose strips restart.
const MAX_RESTARTED_INDICES: u32 = 1 << 23;

/// The most triangles of a short list, instances included. More are worth the steps that let them share vertices.
const SHORT_LIST: u64 = 4096;

/// The vertices of a draw and how they are joined.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    /// The primitive type.
    pub primitive: Primitive,
    /// The vertices of each primitive, adjacent ones included.
    pub corners: u8,
    /// How many further ones each takes after the first.
    pub step: u8,
    /// Whether programs get the adjacent ones.
    pub keeps_adjacent: bool,
    /// The order of a primitive's vertices keeps the last one provoking, and not the first.
    pub provoking_last: bool,
    /// The same for the triangles that are assembled from the draw's own vertices.
    pub assembles_provoking_last: bool,
    /// The indices, unless they are counted from zero.
    pub indices: Option<Indices>,
    /// What is added to each index.
    pub offset: u32,
    /// Set if memory says what the fields below hold: see [`Self::expand`].
    pub indirect: Option<IndirectArguments>,
    /// The vertices of each instance.
    pub vertices: u32,
    /// The instances.
    pub instances: u32,
    /// How many primitives an instance has; if its indices restart, at most.
    pub primitives: u32,
    /// For one draw of an indirect packet: its base vertex, its first instance and its place among the draws.
    pub bases: [u32; 3],
}

impl Source {
    /// The same with these counts, unless they make no primitive.
    pub fn sized(self, vertices: u32, instances: u32) -> Result<Option<Self>, Cause> {
        let primitives = self.primitive.count(vertices, self.corners.into(), self.step.into());
        if u64::from(primitives) * u64::from(instances) > MAX_PRIMITIVES {
            return Err(Cause::limit("primitives of a draw with geometry stages", MAX_PRIMITIVES));
        }
        if self.indices.is_some_and(|indices| indices.restart.is_some()) && vertices > MAX_RESTARTED_INDICES {
            return Err(Cause::limit(
                "restarting indices of a draw with geometry stages",
                MAX_RESTARTED_INDICES.into(),
            ));
        }
        Ok((primitives != 0 && instances != 0).then_some(Self {
            indirect: None,
            vertices,
            instances,
            primitives,
            ..self
        }))
    }

    /// Whether it is a list of a few triangles, whose indices are all there and do not restart.
    pub fn is_short_list(&self) -> bool {
        let is_whole = |indices: Indices| indices.span.len() >= u64::from(self.vertices) * u64::from(indices.bytes);
        self.primitive == Primitive::Plain(Topology::Triangles)
            && u64::from(self.primitives) * u64::from(self.instances) <= SHORT_LIST
            && self.indices.is_none_or(|indices| indices.restart.is_none() && is_whole(indices))
    }

    /// The draws that `arguments` make, which `read` takes from memory.
    pub fn expand<E: From<Cause>>(
        self,
        arguments: IndirectArguments,
        read: impl FnMut(GuestAddress, &mut [u32]) -> Result<(), E>,
    ) -> Result<Vec<Self>, E> {
        let size = IndirectArguments::size(self.indices.is_some()) as usize / 4;
        let draw = |(number, words): (u32, [u32; 5])| {
            let mut source = self;
            let [vertices, instances, first_index, ..] = words;
            if let Some(indices) = &mut source.indices {
                let [skipped, used] =
                    [first_index, vertices].map(|amount| u64::from(amount) * u64::from(indices.bytes));
                indices.span =
                    (indices.span.start + skipped).span(used).intersection(indices.span).unwrap_or(Span::EMPTY);
            }
            Self { bases: [words[size - 2], words[size - 1], number], ..source }.sized(vertices, instances)
        };
        let draws = (0..).zip(arguments.read(size, read)?).map(draw).filter_map(Result::transpose);
        Ok(draws.collect::<Result<_, Cause>>()?)
    }
}
