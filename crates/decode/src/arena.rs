//! The lists that the operations of a preparation share.

/// Appends to an arena, and gives the item's place.
pub(crate) fn push<T>(arena: &mut Vec<T>, item: T) -> u32 {
    arena.push(item);
    arena.len() as u32 - 1
}
