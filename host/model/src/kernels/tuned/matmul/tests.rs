use candle_core::{DType, Device, Tensor};
use rand::RngExt;

use super::*;

fn instruction_sets() -> Vec<Arch> {
    let mut sets = vec![Arch::Scalar, arch()];
    #[cfg(target_arch = "x86_64")]
    sets.extend(pulp::x86::V3::try_new().map(Arch::V3));
    sets
}

#[test]
fn every_instruction_set_expands_4_bits_as_candle_does() {
    let values = (0..37 * 1100).map(|at| (at as f32).sin());
    let weight = Tensor::from_vec(values.collect(), (37, 1100), &Device::Cpu).unwrap();
    let small = crate::kernels::four_bit::FourBit::new(&weight, &Device::Cpu).unwrap();
    let (wanted, x) = (small.dequantize().unwrap(), weight.get(0).unwrap().to_vec1().unwrap());
    let product = |right: Factor<'_>| product(Matrix::new(&x, 1, 1100, 1100), right);
    for arch in instruction_sets() {
        let q4 = PackedQ4::new(&small, arch).unwrap();
        let packed = Packed::from_weight(&wanted, arch, false).unwrap();
        assert_eq!(q4.dequantize(), wanted.flatten_all().unwrap().to_vec1::<f32>().unwrap());
        assert_eq!(product(Factor::PackedQ4(&q4)), product(Factor::Packed(&packed)));
    }
}

#[test]
fn every_instruction_set_multiplies_any_shape_in_both_directions() {
    let mut random = roundpen_core::seed::generator(2);
    for case in 0..40 {
        let (rows, columns) = (random.random_range(1..120), random.random_range(1..70));
        let depth = if case % 8 < 2 { 1100 } else { random.random_range(1..50) };
        let mut draw =
            |count| (0..count).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<f32>>();
        let x = draw(rows * depth);
        let dtype = if case % 2 == 0 { DType::BF16 } else { DType::F32 };
        let weight = Tensor::from_vec(draw(columns * depth), (columns, depth), &Device::Cpu)
            .unwrap()
            .to_dtype(dtype)
            .unwrap();
        let exact = weight.to_dtype(DType::F64).unwrap().to_vec2::<f64>().unwrap();
        let in_bf16 = (dtype == DType::BF16 && bf16::has_bf16()).then(|| (arch(), true));
        let in_f32 = instruction_sets().into_iter().map(|arch| (arch, false));
        for (arch, in_pairs) in in_f32.chain(in_bf16) {
            let taken = |x: f32| if in_pairs { half::bf16::from_f32(x).to_f64() } else { x.into() };
            let forward = Packed::from_weight(&weight, arch, in_pairs).unwrap();
            let turned =
                Packed::from_weight(&weight.t().unwrap(), arch, in_pairs).unwrap().transposed();
            let backwards = Vec::from_iter((0..columns as u32).rev());
            let selected = forward.select(&backwards).select(&backwards);
            for packed in [forward, turned, selected] {
                let (left, right) = (Matrix::new(&x, rows, depth, depth), Factor::Packed(&packed));
                let mut out = vec![0.0; rows * columns];
                add_in_parallel(&mut out, left, right);
                assert_eq!(product(left, right), out);
                out.fill(1.0);
                add_in_parallel(&mut out, left, right);
                for (at, &found) in out.iter().enumerate() {
                    let terms = x[at / columns * depth..].iter().zip(&exact[at % columns]);
                    let wanted = 1.0 + terms.map(|(&x, weight)| taken(x) * weight).sum::<f64>();
                    assert!(
                        (f64::from(found) - wanted).abs() < 2e-4,
                        "{rows}x{depth}x{columns} at {at}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_plain_factor_of_any_shape_gives_the_same_bits_in_either_layout() {
    for (rows, depth, columns) in [(301, 8, 570), (301, 570, 8), (8, 301, 570), (25, 33, 47)] {
        let values = |count| Vec::from_iter((0..count).map(|at| (at as f32).sin()));
        let (x, turned) = (values(rows * depth), values(columns * depth));
        let left = Matrix::new(&x, rows, depth, depth);
        let right = Matrix::new(&turned, columns, depth, depth).transposed();
        let dense = right.to_dense();
        let found = product(left, Factor::Plain(right));
        assert_eq!(
            found,
            product(left, Factor::Plain(Matrix::new(&dense, depth, columns, columns)))
        );
        for (at, found) in found.into_iter().enumerate() {
            let terms =
                x[at / columns * depth..].iter().zip(&turned[at % columns * depth..][..depth]);
            let wanted: f64 = terms.map(|(&x, &weight)| f64::from(x) * f64::from(weight)).sum();
            assert!((f64::from(found) - wanted).abs() < 2e-3, "{rows}x{depth}x{columns} at {at}");
        }
    }
}
