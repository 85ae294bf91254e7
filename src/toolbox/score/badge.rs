//! A score as an SVG badge.

pub fn badge(score: f64) -> String {
    let colour = match score {
        90.0.. => "#2e7d32",
        70.0.. => "#827717",
        50.0.. => "#b45309",
        _ => "#c62828",
    };
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"136\" height=\"20\" role=\"img\" aria-label=\"mcp-t score: {score}/100\">\
         <clipPath id=\"round\"><rect width=\"136\" height=\"20\" rx=\"3\"/></clipPath>\
         <g clip-path=\"url(#round)\"><rect width=\"80\" height=\"20\" fill=\"#444\"/><rect x=\"80\" width=\"56\" height=\"20\" fill=\"{colour}\"/></g>\
         <g fill=\"#fff\" font-family=\"Verdana,DejaVu Sans,sans-serif\" font-size=\"11\" text-anchor=\"middle\">\
         <text x=\"40\" y=\"14\">mcp-t score</text><text x=\"108\" y=\"14\">{score}/100</text></g></svg>\n"
    )
}
