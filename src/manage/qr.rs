//! QR codes. One holds the short URL, and never the target.

use std::fmt::Write;

use fast_qr::{ECL, QRBuilder, QRCode};
use serde::Deserialize;
use url::Host;

use super::{Actor, Kind, Manager, Refusal, Result};

const SIZES: std::ops::RangeInclusive<u32> = 32..=4096;
const MAX_MARGIN: u32 = 32;

#[derive(Debug, Deserialize, utoipa::IntoParams, clap::Args)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct QrQuery {
    /// A site other than the default
    #[arg(long)]
    pub site: Option<String>,
    /// By default, svg
    #[arg(long)]
    #[param(inline)]
    pub format: Option<QrFormat>,
    /// Width and height in pixels; by default 512
    #[arg(long)]
    #[param(minimum = 32, maximum = 4096)]
    pub size: Option<u32>,
    /// The border, in squares; by default the 4 that scanners expect
    #[arg(long)]
    #[param(maximum = 32)]
    pub margin: Option<u32>,
    /// Of the squares, in hex; by default 000000
    #[arg(long)]
    pub color: Option<String>,
    /// In hex, or `transparent`; by default ffffff
    #[arg(long)]
    pub background: Option<String>,
    /// Error correction, from the least to the most; by default m
    #[arg(long, ignore_case = true)]
    #[param(inline)]
    pub correction: Option<Correction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum QrFormat {
    Svg,
    Png,
}

#[derive(Clone, Copy, Debug, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Correction {
    #[serde(alias = "L")]
    L,
    #[serde(alias = "M")]
    M,
    #[serde(alias = "Q")]
    Q,
    #[serde(alias = "H")]
    H,
}

pub struct Qr {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
    /// Must be shown to whoever asked.
    pub warning: Option<&'static str>,
}

/// Red, green, blue and opacity.
type Color = [u8; 4];

struct Picture {
    code: QRCode,
    size: u32,
    margin: u32,
    /// The background, then the squares.
    colors: [Color; 2],
}

impl Manager {
    /// For a second code, the QR code holds that code.
    pub async fn qr(&self, actor: &Actor, code: &str, query: &QrQuery) -> Result<Qr> {
        let policy = self.policy.load_full();
        let site = policy.site_for(actor, query.site.as_deref())?;
        let (stored, alias) = self.named(site, code, false).await?;
        actor.require_sight(&stored.link)?;
        let picture = Picture::new(&site.short_url(&alias.unwrap_or(stored.link.code)), query)?;
        let is_loopback = match site.public_url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
            Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
            None => false,
        };
        let warning = is_loopback.then_some(
            "this QR code holds a loopback address, which no phone can reach; set `public_url` before printing it",
        );
        Ok(match query.format.unwrap_or(QrFormat::Svg) {
            QrFormat::Svg => Qr { media_type: "image/svg+xml", bytes: picture.svg(warning).into(), warning },
            QrFormat::Png => Qr { media_type: "image/png", bytes: picture.png()?, warning },
        })
    }
}

impl Picture {
    fn new(text: &str, query: &QrQuery) -> Result<Self> {
        let (size, margin) = (query.size.unwrap_or(512), query.margin.unwrap_or(4));
        if !SIZES.contains(&size) {
            return Err(Refusal::invalid("size", format_args!("must be from {} to {}", SIZES.start(), SIZES.end())));
        }
        if margin > MAX_MARGIN {
            return Err(Refusal::invalid("margin", format_args!("must be at most {MAX_MARGIN}")));
        }
        let colors = [
            color("background", query.background.as_deref().unwrap_or("fff"))?,
            color("color", query.color.as_deref().unwrap_or("000"))?,
        ];
        if colors[0] == colors[1] || colors[1][3] == 0 {
            return Err(Refusal::invalid("color", "must show against the background"));
        }
        let level = [ECL::L, ECL::M, ECL::Q, ECL::H][query.correction.unwrap_or(Correction::M) as usize];
        let code = QRBuilder::new(text)
            .ecl(level)
            .build()
            .map_err(|_| Refusal::invalid("correction", "leaves no room for so long a URL"))?;
        Ok(Self { code, size, margin, colors })
    }

    fn squares(&self) -> u32 {
        self.code.size as u32 + 2 * self.margin
    }

    fn is_dark(&self, column: u32, row: u32) -> bool {
        let within = |place: u32| {
            place.checked_sub(self.margin).map(|place| place as usize).filter(|&place| place < self.code.size)
        };
        within(column).zip(within(row)).is_some_and(|(column, row)| self.code[row][column].value())
    }

    fn svg(&self, warning: Option<&str>) -> String {
        let (squares, size, mut path) = (self.squares(), self.size, String::new());
        for (column, row) in (0..squares).flat_map(|row| (0..squares).map(move |column| (column, row))) {
            if self.is_dark(column, row) {
                write!(path, "M{column} {row}h1v1h-1z").ok();
            }
        }
        let [background, color] =
            self.colors.map(
                |[red, green, blue, opacity]| {
                    if opacity == 0 { "none".to_owned() } else { format!("#{red:02x}{green:02x}{blue:02x}") }
                },
            );
        let note = warning.map(|warning| format!("<title>{warning}</title>")).unwrap_or_default();
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{size}\" height=\"{size}\" viewBox=\"0 0 {squares} {squares}\" \
             shape-rendering=\"crispEdges\">{note}<rect width=\"{squares}\" height=\"{squares}\" fill=\"{background}\"/>\
             <path fill=\"{color}\" d=\"{path}\"/></svg>\n"
        )
    }

    /// Squares are whole pixels, which scan best, and what is left over widens the margin.
    fn png(&self) -> Result<Vec<u8>> {
        let (size, squares) = (self.size, self.squares());
        if size < squares {
            return Err(Refusal::invalid("size", format_args!("must be at least {squares} for this code and margin")));
        }
        let square_of =
            |pixel: u32| pixel.checked_sub(size % squares / 2).map_or(u32::MAX, |pixel| pixel / (size / squares));
        let line = |row| -> Vec<u8> {
            let byte =
                |first| (0..8).fold(0, |byte, bit| byte << 1 | u8::from(self.is_dark(square_of(first + bit), row)));
            (0..size).step_by(8).map(byte).collect()
        };
        let (lines, blank): (Vec<_>, _) = ((0..squares).map(line).collect(), line(u32::MAX));
        let pixels: Vec<u8> =
            (0..size).flat_map(|pixel| lines.get(square_of(pixel) as usize).unwrap_or(&blank)).copied().collect();

        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, size, size);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_depth(png::BitDepth::One);
        encoder.set_palette(self.colors.iter().flat_map(|color| &color[..3]).copied().collect::<Vec<u8>>());
        encoder.set_trns(self.colors.map(|color| color[3]).to_vec());
        let written = encoder
            .write_header()
            .and_then(|mut writer| writer.write_image_data(&pixels).and_then(|()| writer.finish()));
        written.map(|()| file).map_err(|error| Refusal::new(Kind::Internal, error))
    }
}

fn color(field: &str, text: &str) -> Result<Color> {
    let digits: Option<Vec<u8>> =
        text.trim_start_matches('#').chars().map(|digit| digit.to_digit(16).map(|value| value as u8)).collect();
    match digits.as_deref() {
        _ if text == "transparent" => Ok([255, 255, 255, 0]),
        Some(&[red, green, blue]) => Ok([red * 17, green * 17, blue * 17, 255]),
        Some(digits @ [_, _, _, _, _, _]) => {
            Ok([digits[0] << 4 | digits[1], digits[2] << 4 | digits[3], digits[4] << 4 | digits[5], 255])
        }
        _ => Err(Refusal::invalid(field, "must be three or six hex digits, such as 1a2b3c")),
    }
}
