// Package docs runs the examples of README.md and docs/recipes.md straight from
// the pages, and checks the links of every page.
//
// Each example gets a fresh toy project, and a home with a key in it.
//
//   - An sh block is run by bash -e, and must succeed.
//   - A console block is a transcript. Lines that start with "$ " are commands,
//     and the others are their output, standard error included. There "..." matches
//     any text on its line, and alone it matches any lines. The home and the
//     project appear as /home/you and /home/you/project.
//   - A block beneath <!-- file: NAME --> is a file for all the page's examples.
//   - A block beneath <!-- not run: REASON --> is left alone.
package docs
