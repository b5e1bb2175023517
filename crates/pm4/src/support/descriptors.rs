//! The fields of descriptors: for each dword, `NAME:first bit:bits`.

use crate::registers::Family;

const SELECTS: &str = "DST_SEL_X:0:3 DST_SEL_Y:3:3 DST_SEL_Z:6:3 DST_SEL_W:9:3";

/// The descriptor, the family if only one has these fields, the dword, and the fields.
#[rustfmt::skip]
pub(super) const WORDS: &[(&str, Option<Family>, u8, &str)] = {
    const GCN: Option<Family> = Some(Family::Gcn);
    const RDNA: Option<Family> = Some(Family::Rdna);
    &[
        ("V#", None, 0, "BASE_ADDRESS:0:32"),
        ("V#", None, 1, "BASE_ADDRESS_HI:0:16 STRIDE:16:14 CACHE_SWIZZLE:30:1 SWIZZLE_ENABLE:31:1"),
        ("V#", None, 2, "NUM_RECORDS:0:32"),
        ("V#", None, 3, SELECTS),
        ("V#", None, 3, "INDEX_STRIDE:21:2 ADD_TID_ENABLE:23:1 TYPE:30:2"),
        ("V#", GCN, 3, "NUM_FORMAT:12:3 DATA_FORMAT:15:4 ELEMENT_SIZE:19:2 ATC:24:1 HASH_ENABLE:25:1 HEAP:26:1 MTYPE:27:3"),
        ("V#", RDNA, 3, "FORMAT:12:7 RESOURCE_LEVEL:24:1 LLC_NOALLOC:26:2 OOB_SELECT:28:2"),

        ("T#", None, 0, "BASE_ADDRESS:0:32"),
        ("T#", None, 1, "MIN_LOD:8:12"),
        ("T#", GCN, 1, "BASE_ADDRESS_HI:0:6 MTYPE_L2:6:2 DATA_FORMAT:20:6 NUM_FORMAT:26:4 MTYPE:30:2"),
        ("T#", RDNA, 1, "BASE_ADDRESS_HI:0:8 FORMAT:20:9 WIDTH_LO:30:2"),
        ("T#", None, 2, "HEIGHT:14:14"),
        ("T#", GCN, 2, "WIDTH:0:14 PERF_MOD:28:3 INTERLACED:31:1"),
        ("T#", RDNA, 2, "WIDTH_HI:0:12 RESOURCE_LEVEL:31:1"),
        ("T#", None, 3, SELECTS),
        ("T#", None, 3, "BASE_LEVEL:12:4 LAST_LEVEL:16:4 TYPE:28:4"),
        ("T#", GCN, 3, "TILING_INDEX:20:5 POW2_PAD:25:1 MTYPE_HI:26:1 ATC:27:1"),
        ("T#", RDNA, 3, "SW_MODE:20:5 BC_SWIZZLE:25:3"),
        ("T#", None, 4, "DEPTH:0:13"),
        ("T#", GCN, 4, "PITCH:13:14"),
        ("T#", RDNA, 4, "PITCH_MSB:13:1 BASE_ARRAY:16:13"),
        ("T#", GCN, 5, "BASE_ARRAY:0:13 LAST_ARRAY:13:13"),
        ("T#", RDNA, 5, "ARRAY_PITCH:0:4 MAX_MIP:4:4 MIN_LOD_WARN:8:12 PERF_MOD:20:3 CORNER_SAMPLES:23:1"),
        ("T#", RDNA, 5, "LOD_HDW_CNT_EN:25:1 PRT_DEFAULT:26:1 BIG_PAGE:31:1"),
        ("T#", None, 6, "COMPRESSION_EN:21:1 ALPHA_IS_ON_MSB:22:1 COLOR_TRANSFORM:23:1"),
        ("T#", GCN, 6, "MIN_LOD_WARN:0:12 COUNTER_BANK_ID:12:8 LOD_HDW_CNT_EN:20:1 ALT_TILE_MODE:24:1"),
        ("T#", RDNA, 6, "COUNTER_BANK_ID:0:8 LLC_NOALLOC:8:2 ITERATE_256:10:1 MAX_UNCOMPRESSED_BLOCK_SIZE:15:2"),
        ("T#", RDNA, 6, "MAX_COMPRESSED_BLOCK_SIZE:17:2 META_PIPE_ALIGNED:19:1 WRITE_COMPRESS_ENABLE:20:1"),
        ("T#", RDNA, 6, "META_DATA_ADDRESS_LO:24:8"),
        ("T#", None, 7, "META_DATA_ADDRESS:0:32"),

        ("S#", None, 0, "CLAMP_X:0:3 CLAMP_Y:3:3 CLAMP_Z:6:3 MAX_ANISO_RATIO:9:3 DEPTH_COMPARE_FUNC:12:3"),
        ("S#", None, 0, "FORCE_UNNORMALIZED:15:1 ANISO_THRESHOLD:16:3 MC_COORD_TRUNC:19:1 FORCE_DEGAMMA:20:1"),
        ("S#", None, 0, "ANISO_BIAS:21:6 TRUNC_COORD:27:1 DISABLE_CUBE_WRAP:28:1 FILTER_MODE:29:2"),
        ("S#", RDNA, 0, "SKIP_DEGAMMA:31:1"),
        ("S#", None, 1, "MIN_LOD:0:12 MAX_LOD:12:12 PERF_MIP:24:4 PERF_Z:28:4"),
        ("S#", None, 2, "LOD_BIAS:0:14 LOD_BIAS_SEC:14:6 XY_MAG_FILTER:20:2 XY_MIN_FILTER:22:2 Z_FILTER:24:2"),
        ("S#", None, 2, "MIP_FILTER:26:2 MIP_POINT_PRECLAMP:28:1"),
        ("S#", GCN, 2, "DISABLE_LSB_CEIL:29:1 FILTER_PREC_FIX:30:1"),
        ("S#", RDNA, 2, "ANISO_OVERRIDE:29:1 BLEND_ZERO_PRT:30:1"),
        ("S#", None, 3, "BORDER_COLOR_PTR:0:12 UPGRADED_DEPTH:29:1 BORDER_COLOR_TYPE:30:2"),
    ]
};
