//! The tessellator against the D3D11 reference's figures.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::*;
use operations::geometry::{Domain, Grouping, HullGroups, Partitioning, Ring, TessellatorMode};
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    id: String,
    domain: String,
    partitioning: String,
    output: String,
    factor_bits: Vec<String>,
    point_count: usize,
    index_count: usize,
    primitives_crc: String,
}

impl Case {
    fn mode(&self) -> TessellatorMode {
        let domain = match self.domain.as_str() {
            "isoline" => Domain::Isoline,
            "tri" => Domain::Triangle,
            "quad" => Domain::Quad,
            other => panic!("no domain is called {other}"),
        };
        let partitioning = match self.partitioning.as_str() {
            "integer" => Partitioning::Integer,
            "pow2" => Partitioning::PowerOfTwo,
            "fractional_odd" => Partitioning::FractionalOdd,
            "fractional_even" => Partitioning::FractionalEven,
            other => panic!("no partitioning is called {other}"),
        };
        let (corners, counterclockwise) = match self.output.as_str() {
            "point" => (1, false),
            "line" => (2, false),
            "triangle_cw" => (3, false),
            "triangle_ccw" => (3, true),
            other => panic!("no output is called {other}"),
        };
        TessellatorMode { domain, partitioning, corners, counterclockwise, bounds: [0.0, 64.0] }
    }

    /// As the factor ring holds them, where an isoline's are reversed.
    fn factors(&self) -> Vec<u32> {
        let mut factors: Vec<_> = self.factor_bits.iter().map(|bits| u32::from_str_radix(bits, 16).unwrap()).collect();
        if factors.len() == 2 {
            factors.reverse();
        }
        factors
    }
}

/// A primitive's points, each with u above v.
type Points = [u64; 3];

/// Tessellates patches in several hull groups and rounds, and gives the primitives of each.
fn tessellate(
    bench: &mut Bench,
    mode: TessellatorMode,
    strip_primitives: Option<u32>,
    patches: &[Vec<u32>],
) -> Vec<Vec<Points>> {
    const PATCHES: u32 = 5;
    const CAPACITY: u32 = 1000;
    let (mut arena, mut steps) = (bench.arena, Steps(Vec::new()));
    let factor_bytes = 4 + 4 * PATCHES * mode.domain.factors();
    let each = HullGroups {
        patches: PATCHES,
        threads: 64,
        off_chip_bytes: 0,
        factor_bytes,
        factors_start: 4,
        shared_lds_bytes: 0,
    };
    let count = patches.len().div_ceil(PATCHES as usize) as u64;
    let hull = Hull::new(&mut arena, &each, count);
    for (number, group) in (0..).zip(patches.chunks(PATCHES as usize)) {
        let ids: Vec<_> = (0..PATCHES).flat_map(|patch| [0, 0, number as u32 * PATCHES + patch, 0]).collect();
        bench.write(hull.buffers[Buffer::Headers].from(16 * number), &[0, group.len() as u32]);
        bench.write(hull.buffers[Buffer::Primitives].from(16 * 64 * number), &ids);
        bench.write(hull.buffers[Ring::Factors].from(4 + u64::from(factor_bytes) * number), &group.concat());
    }
    let tessellator =
        Tessellator::new(&each, mode, Grouping { lone_primitives: 21, strip_primitives, mesh: None, runs: 1 }, hull);
    let hull_round = Rounds::single(&mut arena, count);
    let rounds = Rounds::new(&mut arena, count * tessellator.most_groups(PATCHES.into()), CAPACITY, 1).unwrap();
    let mut output = Buffers::default();
    lay_out_groups(&mut arena, &mut output, CAPACITY.into(), GROUP_LANES);
    hull_round.plan(&mut steps, Items::Known(count as u32), 1);
    output[Buffer::Indices] = arena.bindable(CAPACITY.into(), 12 * GROUP_LANES);
    tessellator.plan_draws(&mut steps, hull_round.round(0), &rounds, (&output, false));

    let (mut found, mut latest) = (vec![Vec::new(); patches.len()], 0);
    for round in rounds.iter() {
        for kernel in [Kernel::EmitSteps, Kernel::EmitIndices] {
            tessellator.emit(&mut steps, kernel, hull_round.round(0), round, &output);
        }
        bench.run(&steps);
        steps.0.clear();
        let primitives = bench.primitives(round.1, &output, mode.corners.into());
        let vertices = bench.words(output[Buffer::Vertices]).as_chunks::<4>().0;
        let indices = &bench.words(output[Buffer::Indices])[..bench.words(round.1.draw())[0] as usize];
        let drawn = indices.iter().map(|&index| &vertices[index as usize]);
        assert!(drawn.eq(primitives.iter().flatten()), "the host's indices name the same primitives");
        for primitive in primitives {
            let patch = primitive[0][3];
            assert!(patch >= latest, "patches keep their order");
            latest = patch;
            let mut points = [0; 3];
            for (point, [u, v, place, id]) in points.iter_mut().zip(primitive) {
                assert!(id == patch && place == patch % PATCHES);
                *point = ((f32::from_bits(u) * 65536.0) as u64) << 32 | (f32::from_bits(v) * 65536.0) as u64;
            }
            found[patch as usize].push(points);
        }
    }
    found
}

fn digest(mut primitives: Vec<Points>, corners: usize) -> String {
    if corners == 3 {
        primitives.iter_mut().for_each(|points @ &mut [a, b, c]| *points = [a, b, c].min([b, c, a]).min([c, a, b]));
    }
    primitives.sort_unstable();
    let mut hasher = crc32fast::Hasher::new();
    for points in primitives {
        hasher.update(&points.map(|point| point.rotate_left(32).to_le_bytes()).as_flattened()[..8 * corners]);
    }
    format!("{:08x}", hasher.finalize())
}

#[test]
fn the_tessellator_matches_the_reference_vectors() {
    let default = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/vectors");
    let path = std::env::var_os("DOORBELL_VECTORS").map_or_else(default, PathBuf::from).join("tessellator.jsonl");
    let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let cases: Vec<Case> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!cases.is_empty());
    let mut by_mode = BTreeMap::<_, Vec<_>>::new();
    cases
        .iter()
        .for_each(|case| by_mode.entry((&case.domain, &case.partitioning, &case.output)).or_default().push(case));

    let (mut bench, mut wrong) = (Bench::new(), Vec::new());
    // Groups of every kind take turns: full ones, small ones, and those that share no vertex.
    let groupings = [Some(62), Some(13), None].into_iter().cycle();
    for (cases, grouping) in by_mode.values().flat_map(|cases| cases.chunks(64)).zip(groupings) {
        let (mode, factors): (_, Vec<_>) = (cases[0].mode(), cases.iter().map(|case| case.factors()).collect());
        let corners = usize::from(mode.corners);
        let points = tessellate(&mut bench, TessellatorMode { corners: 1, ..mode }, Some(64), &factors);
        let primitives = tessellate(&mut bench, mode, grouping, &factors);
        for ((case, points), primitives) in cases.iter().zip(points).zip(primitives) {
            let found = (points.len(), primitives.len() * corners, digest(primitives, corners));
            let expected = (case.point_count, case.index_count, case.primitives_crc.clone());
            if found != expected {
                wrong.push(format!("{}: {found:?}, not {expected:?}", case.id));
            }
        }
    }
    assert!(wrong.is_empty(), "{} of {} cases are wrong:\n{}", wrong.len(), cases.len(), wrong.join("\n"));
}

#[test]
fn the_first_triangle_of_an_uncut_quad_has_the_origin() {
    let (domain, partitioning) = (Domain::Quad, Partitioning::Integer);
    let mode = TessellatorMode { domain, partitioning, corners: 3, counterclockwise: false, bounds: [0.0, 64.0] };
    let patches = tessellate(&mut Bench::new(), mode, Some(62), &[vec![1f32.to_bits(); 6]]);
    assert_eq!(patches[0].iter().map(|triangle| triangle.contains(&0)).collect::<Vec<_>>(), [true, false]);
}
