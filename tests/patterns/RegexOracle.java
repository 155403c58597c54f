import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.regex.*;

/** Reads a line of tab-separated words and then one expression a line. Prints the first match in each word. */
public class RegexOracle {
  public static void main(String[] arguments) throws IOException {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    String[] words = input.readLine().split("\t");
    for (String line; (line = input.readLine()) != null; ) {
      try {
        Pattern pattern = Pattern.compile(line);
        StringJoiner spans = new StringJoiner(" ");
        for (String word : words) {
          Matcher match = pattern.matcher(word);
          spans.add(match.find() ? word.codePointCount(0, match.start()) + ":" + word.codePointCount(0, match.end()) : "-");
        }
        System.out.println(spans);
      } catch (RuntimeException error) {
        System.out.println("error");
      }
    }
  }
}
