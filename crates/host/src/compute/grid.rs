//! Cutting a grid of workgroups into dispatches that the host takes.

/// Part of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Piece {
    pub first: [u32; 3],
    pub count: [u32; 3],
}

/// The largest piece of `grid` with no more than `most` workgroups on each axis and `most_in_all`
/// together. An axis is cut only if all later ones are one workgroup wide, which keeps workgroups
/// starting in the hardware's order.
pub(super) fn piece_size(grid: [u32; 3], most: [u32; 3], most_in_all: u64) -> [u32; 3] {
    let mut room = most_in_all.max(1);
    std::array::from_fn(|axis| {
        let size = u64::from(grid[axis].min(most[axis])).clamp(1, room);
        room = if size < u64::from(grid[axis]) { 1 } else { room / size };
        size as u32
    })
}

/// The pieces of `grid`, with x changing fastest.
pub(super) fn pieces(grid: [u32; 3], size: [u32; 3]) -> impl Iterator<Item = Piece> {
    let starts = move |axis: usize| (0..grid[axis]).step_by(size[axis] as usize);
    let firsts = starts(2).flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
    firsts
        .map(move |first| Piece { first, count: std::array::from_fn(|axis| size[axis].min(grid[axis] - first[axis])) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_keep_the_limits_and_start_each_workgroup_once_in_order() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let (grid, most) = ([0; 3].map(|_| random.u32(1..7)), [0; 3].map(|_| random.u32(1..8)));
            let most_in_all = random.u64(1..60);
            let mut next = 0;
            for Piece { first, count } in pieces(grid, piece_size(grid, most, most_in_all)) {
                assert!((0..3).all(|axis| count[axis] <= most[axis]));
                assert!(u64::from(count.iter().product::<u32>()) <= most_in_all);
                for Piece { first: [x, y, z], .. } in pieces(count, [1; 3]) {
                    assert_eq!(((first[2] + z) * grid[1] + first[1] + y) * grid[0] + first[0] + x, next);
                    next += 1;
                }
            }
            assert_eq!(next, grid.iter().product::<u32>());
        }
    }
}
