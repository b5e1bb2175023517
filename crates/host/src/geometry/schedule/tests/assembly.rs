//! Primitive assembly against the orders that Vulkan's specification gives.

use super::*;
use memory::Span;
use operations::draw::Topology::*;
use operations::draw::{Indices, Primitive};
use operations::geometry::Source;

const RESTART: u32 = 0xfd;

/// The primitives that so many vertices make: with the first vertex provoking, and with the last.
#[rustfmt::skip]
const ORDERS: [(Primitive, u32, &str, &str); 14] = [
    (Primitive::Plain(Points), 3, "0 1 2", "0 1 2"),
    (Primitive::Plain(Lines), 5, "01 23", "01 23"),
    (Primitive::Plain(LineStrip), 4, "01 12 23", "01 12 23"),
    (Primitive::LineLoop, 4, "01 12 23 30", "01 12 23 30"),
    (Primitive::Plain(Triangles), 8, "012 345", "012 345"),
    (Primitive::Plain(TriangleStrip), 5, "012 132 234", "012 213 234"),
    (Primitive::Plain(TriangleFan), 5, "120 230 340", "012 023 034"),
    (Primitive::Polygon, 5, "012 023 034", "120 230 340"),
    (Primitive::Quads, 9, "012 023 456 467", "013 123 457 567"),
    (Primitive::QuadStrip, 7, "013 032 235 254", "013 203 235 425"),
    (Primitive::Plain(LinesAdjacent), 9, "0123 4567", "0123 4567"),
    (Primitive::Plain(LineStripAdjacent), 5, "0123 1234", "0123 1234"),
    (Primitive::Plain(TrianglesAdjacent), 7, "012345", "012345"),
    (Primitive::Plain(TriangleStripAdjacent), 10, "012643 256840 426987", "012643 402568 426987"),
];

fn parse(order: &str) -> Vec<Vec<u32>> {
    order.split(' ').map(|primitive| primitive.chars().map(|digit| digit.to_digit(10).unwrap()).collect()).collect()
}

/// Assembles byte indices in several rounds, and gives each primitive's vertices as `[index, instance]`.
fn assemble(bench: &mut Bench, mut source: Source, indices: &[u32], shares: bool) -> Vec<Vec<[u32; 2]>> {
    const CAPACITY: u32 = 16;
    const LEAD: usize = 3;
    let (mut arena, mut steps, mut output) = (bench.arena, Steps(Vec::new()), Buffers::default());
    let mut bytes: Vec<u8> = [0; LEAD].iter().chain(indices).map(|&index| index as u8).collect();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bench.indices = arena.bindable(bytes.len() as u64, 1u32);
    bench.write(bench.indices, &bytemuck::pod_collect_to_vec(&bytes));
    (source.vertices, source.primitives) = (indices.len() as u32, indices.len() as u32);
    source.indices.iter_mut().for_each(|buffer| buffer.span = Span::new(0, indices.len() as u64));

    let corners = if source.keeps_adjacent { source.corners } else { source.corners / 2 };
    let per_group = GROUP_LANES / u32::from(corners);
    let mut assembler = Assembler::new(&mut steps, &mut arena, &source, LEAD as u32, (per_group, GROUP_LANES));
    if shares {
        assembler.share_vertices(&mut steps, &mut arena, (GROUP_LANES, GROUP_LANES));
    }
    lay_out_groups(&mut arena, &mut output, CAPACITY.into(), GROUP_LANES);
    let rounds = Rounds::new(&mut arena, assembler.most_groups(), CAPACITY, 1).unwrap();
    assembler.plan(&mut steps, &rounds);
    let mut found = Vec::new();
    for round in rounds.iter() {
        assembler.assemble(&mut steps, round, &output);
        bench.run(&steps);
        steps.0.clear();
        let primitives = bench.primitives(round.1, &output, corners.into());
        found.extend(primitives.iter().map(|vertices| vertices.iter().map(|vertex| [vertex[0], vertex[1]]).collect()));
    }
    found
}

fn source(primitive: Primitive, corners: usize, provoking_last: bool) -> Source {
    Source {
        primitive,
        corners: corners as u8,
        keeps_adjacent: true,
        provoking_last,
        assembles_provoking_last: provoking_last,
        indices: Some(Indices { span: Span::EMPTY, bytes: 1, restart: Some(RESTART) }),
        offset: 1000,
        vertices: 0,
        instances: 2,
        primitives: 0,
        step: 1,
        indirect: None,
        bases: [0; 3],
    }
}

#[test]
fn every_primitive_type_keeps_its_order_across_restarts_instances_and_rounds() {
    const STRIPS: u32 = 150;
    let mut bench = Bench::new();
    for (primitive, vertices, first, last) in ORDERS {
        for (provoking_last, order) in [(false, parse(first)), (true, parse(last))] {
            let strip = |number| {
                (0..vertices).map(move |vertex| number + vertex).chain([RESTART].repeat(1 + number as usize % 2))
            };
            let indices: Vec<_> = (0..STRIPS).flat_map(strip).collect();
            let strips = (0..2).flat_map(|instance| (0..STRIPS).map(move |number| (instance, number)));
            let place = |(instance, number): (u32, u32)| {
                order
                    .iter()
                    .map(move |corners| corners.iter().map(|corner| [1000 + number + corner, instance]).collect())
            };
            let expected: Vec<Vec<_>> = strips.flat_map(place).collect();
            for shares in [false, order[0].len() <= 3] {
                let found = assemble(&mut bench, source(primitive, order[0].len(), provoking_last), &indices, shares);
                assert_eq!(found, expected, "{primitive:?}, last provoking: {provoking_last}, sharing: {shares}");
            }
        }
    }
}

#[test]
fn adjacent_vertices_are_dropped_without_a_geometry_shader() {
    let mut bench = Bench::new();
    for (topology, corners, expected) in [(LinesAdjacent, 4, "12 56"), (TriangleStripAdjacent, 6, "024 264")] {
        let source = Source {
            keeps_adjacent: false,
            instances: 1,
            offset: 0,
            ..source(Primitive::Plain(topology), corners, false)
        };
        let found = assemble(&mut bench, source, &[0, 1, 2, 3, 4, 5, 6, 7], false);
        let found: Vec<Vec<_>> =
            found.iter().map(|vertices| vertices.iter().map(|vertex| vertex[0]).collect()).collect();
        assert_eq!(found, parse(expected));
    }
}
