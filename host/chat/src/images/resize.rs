//! Resizes 8-bit images bit for bit as torchvision does. The `image` crate rounds differently, and
//! pixels that are off by one move log-probs by thousandths.

use std::f64::consts::PI;

use image::RgbImage;

use super::file::ImageSize;

#[derive(Clone, Copy, Debug)]
pub(super) enum Filter {
    Bilinear,
    Bicubic,
    Lanczos,
}

impl Filter {
    fn radius(self) -> f64 {
        match self {
            Self::Bilinear => 1.0,
            Self::Bicubic => 2.0,
            Self::Lanczos => 3.0,
        }
    }

    fn at(self, distance: f64) -> f64 {
        let sinc = |x: f64| if x == 0.0 { 1.0 } else { (x * PI).sin() / (x * PI) };
        match (self, distance.abs()) {
            (_, x) if x >= self.radius() => 0.0,
            (Self::Bilinear, x) => 1.0 - x,
            (Self::Bicubic, x) if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
            (Self::Bicubic, x) => ((-0.5 * x + 2.5) * x - 4.0) * x + 2.0,
            (Self::Lanczos, x) => sinc(x) * sinc(x / 3.0),
        }
    }
}

/// Horizontally, then vertically, rounding to bytes in between.
pub(super) fn resize(mut image: RgbImage, (width, height): ImageSize, filter: Filter) -> RgbImage {
    if image.width() as usize != width {
        let taps = Taps::new(image.width() as usize, width, filter);
        let mut horizontal = RgbImage::new(width as u32, image.height());
        let rows = image.chunks_exact(3 * image.width() as usize);
        for (out, row) in horizontal.chunks_exact_mut(3 * width).zip(rows) {
            let (out, row) = (out.as_chunks_mut::<3>().0, row.as_chunks::<3>().0);
            for (out, (first, weights)) in out.iter_mut().zip(&taps.each) {
                let mut sums = [0; 3];
                for (pixel, &weight) in row[*first..].iter().zip(weights) {
                    add(&mut sums, pixel, weight);
                }
                *out = sums.map(|sum| taps.round(sum));
            }
        }
        image = horizontal;
    }
    if image.height() as usize != height {
        let taps = Taps::new(image.height() as usize, height, filter);
        let (mut vertical, mut sums) =
            (RgbImage::new(width as u32, height as u32), vec![0; 3 * width]);
        for (out, (first, weights)) in vertical.chunks_exact_mut(3 * width).zip(&taps.each) {
            sums.fill(0);
            for (row, &weight) in image.chunks_exact(3 * width).skip(*first).zip(weights) {
                add(&mut sums, row, weight);
            }
            out.iter_mut().zip(&sums).for_each(|(out, &sum)| *out = taps.round(sum));
        }
        image = vertical;
    }
    image
}

#[inline(always)]
fn add(sums: &mut [i32], values: &[u8], weight: i16) {
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum += i32::from(value) * i32::from(weight);
    }
}

/// For each output pixel along one axis: its first input pixel, and the filter weights.
struct Taps {
    each: Vec<(usize, Vec<i16>)>,
    /// The fractional bits of the fixed-point weights: as many as the largest allows.
    precision: u32,
}

impl Taps {
    fn new(old: usize, new: usize, filter: Filter) -> Self {
        let scale = old as f64 / new as f64;
        let (support, shrink) = (filter.radius() * scale.max(1.0), scale.max(1.0).recip());
        let weigh = |index: usize| {
            let centre = scale * (index as f64 + 0.5);
            let first = (centre - support + 0.5) as usize;
            let end = (centre + support + 0.5) as usize;
            let weight = |at: usize| filter.at((at as f64 - centre + 0.5) * shrink);
            let weights: Vec<_> = (first..end.min(old)).map(weight).collect();
            let total: f64 = weights.iter().sum();
            (first, weights.into_iter().map(|weight| weight / total).collect::<Vec<_>>())
        };
        let exact: Vec<_> = (0..new).map(weigh).collect();
        let largest = exact.iter().flat_map(|(_, weights)| weights).copied().fold(0.0, f64::max);
        let fixed = |weight: f64, bits: u32| (weight * f64::from(1 << bits)).round();
        let precision =
            (0..22).find(|bits| fixed(largest, bits + 1) > i16::MAX.into()).unwrap_or(22);
        let each = exact.into_iter().map(|(first, weights)| {
            (first, weights.into_iter().map(|weight| fixed(weight, precision) as i16).collect())
        });
        Self { each: each.collect(), precision }
    }

    #[inline(always)]
    fn round(&self, sum: i32) -> u8 {
        ((sum + (1 << (self.precision - 1))) >> self.precision).clamp(0, 255) as u8
    }
}
