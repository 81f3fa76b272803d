//! The picture of time against reply size.

use std::time::Duration;

use plotters::prelude::*;

/// Each point is a reply's size, with our time and jiter's.
pub fn growth(points: &[(usize, [Duration; 2])], path: &str) {
    let area = SVGBackend::new(path, (640, 360)).into_drawing_area();
    area.fill(&WHITE).unwrap();
    let mut chart = ChartBuilder::on(&area);
    chart.caption(
        "Time to follow one reply, with a partial at every token",
        ("sans-serif", 19),
    );
    chart.margin(16).x_label_area_size(40).y_label_area_size(60);
    let mut chart = chart
        .build_cartesian_2d((0.3..100.0).log_scale(), (0.001..10_000.0).log_scale())
        .unwrap();
    let plain = |number: &f64| format!("{}", (number * 1000.0).round() / 1000.0);
    let mut mesh = chart.configure_mesh();
    mesh.x_desc("Reply, KB")
        .y_desc("ms")
        .label_style(("sans-serif", 15))
        .max_light_lines(0);
    mesh.x_label_formatter(&plain)
        .y_label_formatter(&plain)
        .draw()
        .unwrap();
    let lines = [
        ("jsondrip", RGBColor(79, 99, 232)),
        ("jiter, parsing again", RGBColor(207, 62, 70)),
    ];
    for (index, (name, colour)) in lines.into_iter().enumerate() {
        let line = points
            .iter()
            .map(|(bytes, times)| (*bytes as f64 / 1e3, times[index].as_secs_f64() * 1e3));
        let series = chart
            .draw_series(LineSeries::new(line, colour.filled().stroke_width(2)).point_size(3))
            .unwrap();
        series
            .label(name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2)));
    }
    let mut legend = chart.configure_series_labels();
    legend
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(("sans-serif", 16))
        .background_style(WHITE)
        .draw()
        .unwrap();
    println!("The plot is in {path}");
}
