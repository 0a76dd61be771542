// For the scripts of the report. They share one scope in the page, so each may use what another declares.
const fs = require("fs");
const espree = require("espree");

const assets = `${__dirname}/src/report/assets`;
const parserOptions = { ecmaVersion: 2021 };
const declared = fs
  .readdirSync(assets)
  .filter((name) => name.endsWith(".js"))
  .flatMap((name) => espree.parse(fs.readFileSync(`${assets}/${name}`, "utf8"), parserOptions).body)
  .flatMap((statement) => statement.declarations ?? [statement])
  .flatMap(({ id }) => id?.properties?.map((property) => property.value.name) ?? id?.name ?? []);

module.exports = {
  root: true,
  extends: "eslint:recommended",
  parserOptions,
  env: { browser: true, es6: true },
  globals: Object.fromEntries(declared.map((name) => [name, "readonly"])),
  rules: {
    eqeqeq: ["error", "always", { null: "ignore" }],
    "no-redeclare": ["error", { builtinGlobals: false }],
    "no-unused-vars": ["error", { vars: "local" }],
    "prefer-const": "error",
    // The run's text must never become markup or code.
    "no-eval": "error",
    "no-restricted-properties": [
      "error",
      ...["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map((property) => ({ property })),
    ],
  },
};
