//! Reads bundles and archives that are made up here. The end-to-end tests have a compiler's.

use std::io::Write;

use flate2::write::ZlibEncoder;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use rstest::rstest;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::json;

use super::bundle::{self, COMPRESSED_MAGIC, PLAIN_MAGIC, ZLIB, ZSTD};
use super::{ArchiveSearch, CodeObject, Unreadable, kpack, target};
use crate::binary::tests::code_object;

const GPU: &str = "gfx942";

fn checked() -> Vec<u8> {
    code_object(&["a.kd", "amdgcn.device.init.kd", "__asan_report_load4"])
}

fn unchecked() -> Vec<u8> {
    code_object(&["b.kd", "my__asan_like"])
}

/// Names each kernel, with `+` if its object has checks.
fn summary(objects: &[CodeObject]) -> String {
    let mut text = String::new();
    for object in objects {
        for kernel in &object.kernels {
            text += &kernel.name;
            text += if object.has_checks { "+" } else { "-" };
        }
    }
    text
}

fn plain_bundle(entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
    const BODY_OFFSET: usize = 256;
    let mut header = PLAIN_MAGIC.to_vec();
    header.extend((entries.len() as u64).to_le_bytes());
    let mut body = Vec::new();
    for (target, object) in entries {
        let id = format!("hipv4-amdgcn-amd-amdhsa--{target}");
        for number in [BODY_OFFSET + body.len(), object.len(), id.len()] {
            header.extend((number as u64).to_le_bytes());
        }
        header.extend(id.as_bytes());
        body.extend(object);
    }
    header.resize(BODY_OFFSET, 0);
    [header, body].concat()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    compress_to_vec(bytes, CompressionLevel::Fastest)
}

fn compressed(plain: &[u8], version: u16, method: u16) -> Vec<u8> {
    let packed = if method == ZSTD {
        zstd(plain)
    } else {
        let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(plain).unwrap();
        encoder.finish().unwrap()
    };
    let mut bytes = COMPRESSED_MAGIC.to_vec();
    bytes.extend(version.to_le_bytes());
    bytes.extend(method.to_le_bytes());
    let (sizes, width) = match version {
        1 => (vec![plain.len()], 4),
        2 => (vec![24 + packed.len(), plain.len()], 4),
        _ => (vec![32 + packed.len(), plain.len()], 8),
    };
    for size in sizes {
        bytes.extend(&size.to_le_bytes()[..width]);
    }
    bytes.extend([0xab; 8]);
    [bytes, packed].concat()
}

/// Makes a section of a checked unit and an unchecked one, the first in the given form.
fn section(version: u16, method: u16) -> Vec<u8> {
    let first = plain_bundle(&[("gfx942:xnack+", checked()), ("gfx908", unchecked())]);
    let second = plain_bundle(&[(GPU, unchecked())]);
    [compressed(&first, version, method), vec![0; 9], second].concat()
}

fn read(mut section: &[u8]) -> Result<String, Unreadable> {
    bundle::read_all(&mut section, GPU).map(|objects| summary(&objects))
}

#[rstest]
fn a_bundle_is_found_behind_a_compressed_one(
    #[values(1, 2, 3)] version: u16,
    #[values(ZLIB, ZSTD)] method: u16,
) {
    assert_eq!(read(&section(version, method)).unwrap(), "a+b-");
}

#[test]
fn what_is_unknown_or_too_large_is_never_passed_over() {
    for bytes in [section(4, ZLIB), section(2, 7), vec![1; 64]] {
        assert!(matches!(read(&bytes), Err(Unreadable::Unknown(_))));
    }
    let mut huge = plain_bundle(&[(GPU, checked())]);
    huge[40..48].copy_from_slice(&u64::MAX.to_le_bytes());
    assert_eq!(read(&huge), Err(Unreadable::TooLarge));
}

#[rstest]
#[case("gfx942:xnack- gfx942:xnack+ gfx9-4-generic", "gfx942:xnack+")]
#[case("gfx942:sramecc+ gfx942:sramecc-", "gfx942:sramecc+ gfx942:sramecc-")]
#[case("gfx9-generic gfx9-4-generic amdgcnspirv", "gfx9-4-generic")]
#[case("hip-amdgcn-amd-amdhsa-gfx942", "hip-amdgcn-amd-amdhsa-gfx942")]
#[case("hipv4-amdgcn-amd-amdhsa--gfx942-", "hipv4-amdgcn-amd-amdhsa--gfx942-")]
#[case("gfx9420 gfx942:xnack-", "")]
#[case("gfx90a amdgcnspirv", "late")]
fn a_gpu_loads_its_own_objects_or_else_its_familys(#[case] ids: &str, #[case] expected: &str) {
    let entries = ids.split(' ').map(|id| (id.to_owned(), id)).collect();
    let chosen = target::loadable(entries, GPU).unwrap_or(vec!["late"]);
    assert_eq!(chosen.join(" "), expected);
}

/// Makes an archive with two units of `lib/a.so`, and one of a file whose name begins alike.
fn archive(scheme: &str) -> Vec<u8> {
    const HEADER_BYTES: usize = 16;
    let objects = [unchecked(), checked(), unchecked()];
    let mut body = Vec::new();
    let mut blobs = Vec::new();
    if scheme != "none" {
        body.extend((objects.len() as u32).to_le_bytes());
    }
    for object in objects {
        if scheme == "none" {
            blobs.push(json!({"offset": HEADER_BYTES + body.len(), "size": object.len()}));
            body.extend(object);
        } else {
            let frame = zstd(&object);
            body.extend((frame.len() as u32).to_le_bytes());
            body.extend(frame);
        }
    }
    let index = json!({
        "compression_scheme": scheme,
        "zstd_offset": HEADER_BYTES,
        "blobs": blobs,
        "toc": {
            "lib/a.so#0": {"gfx942:xnack+": {"ordinal": 1, "type": "hsaco"}, "gfx950": {"ordinal": 0}},
            "lib/a.so#1": {"gfx942": {"ordinal": 2}},
            "lib/a.so.2#0": {"gfx942": {"ordinal": 0}},
        },
    });
    let mut header = b"KPAK\x01\0\0\0".to_vec();
    header.extend(((HEADER_BYTES + body.len()) as u64).to_le_bytes());
    [header, body, rmp_serde::to_vec(&index).unwrap()].concat()
}

fn read_packed(archive: &[u8], name: &str, search: &ArchiveSearch) -> Result<String, Unreadable> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("blas_gfx942:xnack+.kpack"), archive).unwrap();
    let reference = json!({"kernel_name": name, "kpack_search_paths": ["blas_@GFXARCH@.kpack"]});
    let reference = rmp_serde::to_vec(&reference).unwrap();
    let objects = kpack::read(&folder.path().join("a.so"), &reference, GPU, search)?;
    Ok(summary(&objects))
}

#[rstest]
fn an_archive_gives_each_unit_of_a_file(#[values("none", "zstd-per-kernel")] scheme: &str) {
    let usual = ArchiveSearch::default();
    let archive = archive(scheme);
    assert_eq!(read_packed(&archive, "lib/a.so", &usual).unwrap(), "a+b-");

    let elsewhere = ArchiveSearch {
        only: vec!["/no/such.kpack".into()],
        first: Vec::new(),
    };
    for (name, search) in [("lib/b.so", &usual), ("lib/a.so", &elsewhere)] {
        let result = read_packed(&archive, name, search);
        assert!(matches!(result, Err(Unreadable::NoArchive(_))));
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn damage_causes_no_panic_and_gives_no_object_checks(
        version in 1_u16..=3,
        method in ZLIB..=ZSTD,
        edits in vec((any::<Index>(), any::<u8>()), 1..4),
    ) {
        let mut section = section(version, method);
        let mut archive = archive(["none", "zstd-per-kernel"][usize::from(method)]);
        for (place, byte) in edits {
            *place.get_mut(&mut section) = byte;
            *place.get_mut(&mut archive) = byte;
        }
        for result in [read(&section), read_packed(&archive, "lib/a.so", &ArchiveSearch::default())] {
            prop_assert!(!result.unwrap_or_default().contains("b+"));
        }
    }

    #[test]
    fn a_bundle_that_is_cut_short_is_unreadable(version in 0_u16..=3, end: Index) {
        let mut bytes = plain_bundle(&[(GPU, checked()), ("gfx908", unchecked())]);
        if version > 0 {
            bytes = compressed(&bytes, version, ZLIB);
        }
        prop_assert!(read(&bytes[..=end.index(bytes.len() - 1)]).is_err());
    }
}
