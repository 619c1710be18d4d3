// Saves the words that were typed beside the types, and warns before they would be lost.
{
  let isSaved = true;
  const quoted = (word) => `"${word.replace(/^[=+@-]/, "'$&").replaceAll('"', '""')}"`;

  document.querySelector("#types").addEventListener("input", () => { isSaved = false; });
  addEventListener("beforeunload", (event) => { if (!isSaved) event.preventDefault(); });
  document.querySelector("#save-names").addEventListener("click", () => {
    const filled = [...document.querySelectorAll("#types input")].filter((input) => input.value.trim());
    const rows = filled.map((input) => `${input.name},${quoted(input.value.trim())}\n`);
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(["\ufefftype,word\n", ...rows], { type: "text/csv" }));
    link.download = "names.csv";
    link.click();
    isSaved = true;
  });
}
