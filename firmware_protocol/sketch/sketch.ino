// The Poise firmware for one rig. Choose your board under Tools, then upload.
//
// The program is in the src folder, so this file needs no setup() or loop().
// Its pins come from rig.toml: after changing them, write this folder again with `poise flash`.
