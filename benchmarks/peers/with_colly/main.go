// Colly in its asynchronous mode, with its queue in memory. It takes the job of common.py as its
// argument, and writes the same record.
package main

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/gocolly/colly/v2"
)

type job struct {
	Seeds          []string `json:"seeds"`
	Scope          string   `json:"scope"`
	Output         string   `json:"output"`
	Concurrency    int      `json:"concurrency"`
	DenyExtensions []string `json:"deny_extensions"`
}

type link struct {
	URL  string `json:"url"`
	Text string `json:"text"`
}

type page struct {
	URL     string      `json:"url"`
	Status  int         `json:"status_code"`
	Headers http.Header `json:"response_headers"`
	Title   string      `json:"title"`
	Body    string      `json:"body"`
	Links   []link      `json:"links"`
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func hasExtension(url string, extensions []string) bool {
	path, _, _ := strings.Cut(strings.ToLower(url), "?")
	for _, extension := range extensions {
		if rest, found := strings.CutSuffix(path, extension); found && strings.HasSuffix(rest, ".") {
			return true
		}
	}
	return false
}

// readLinks gives each link that the crawl follows once, and resolves each href once.
func readLinks(html *colly.HTMLElement, follows func(string) bool) []link {
	links, hrefs, urls := []link{}, map[string]bool{}, map[string]bool{}
	for _, anchor := range html.DOM.Find("a[href], area[href]").EachIter() {
		href, _, _ := strings.Cut(anchor.AttrOr("href", ""), "#")
		if hrefs[href] {
			continue
		}
		hrefs[href] = true
		if url := html.Request.AbsoluteURL(href); !urls[url] && follows(url) {
			urls[url] = true
			links = append(links, link{url, anchor.Text()})
		}
	}
	return links
}

func main() {
	var job job
	check(json.Unmarshal([]byte(os.Args[1]), &job))
	scope := regexp.MustCompile(job.Scope)
	follows := func(url string) bool {
		return scope.MatchString(url) && !hasExtension(url, job.DenyExtensions)
	}
	file, err := os.Create(job.Output)
	check(err)
	output := bufio.NewWriter(file)
	encoder := json.NewEncoder(output)
	encoder.SetEscapeHTML(false)
	var writing sync.Mutex
	var seen sync.Map

	collector := colly.NewCollector(colly.Async(), colly.ParseHTTPErrorResponse(), colly.MaxBodySize(0))
	collector.DisableCookies()
	collector.WithTransport(&http.Transport{
		MaxIdleConnsPerHost: job.Concurrency,
		MaxIdleConns:        8 * job.Concurrency,
		TLSClientConfig:     &tls.Config{InsecureSkipVerify: true},
	})
	check(collector.Limit(&colly.LimitRule{DomainGlob: "*", Parallelism: job.Concurrency}))
	// Colly's own duplicate filter parses each URL again first, which this one saves it.
	collector.AllowURLRevisit = true
	collector.URLFilters = []*regexp.Regexp{scope}
	visit := func(url string) {
		if _, known := seen.LoadOrStore(url, true); !known {
			check(collector.Visit(url))
		}
	}

	collector.OnResponse(func(r *colly.Response) {
		r.Ctx.Put("page", &page{
			URL: r.Request.URL.String(), Status: r.StatusCode, Headers: *r.Headers,
			Body: string(r.Body), Links: []link{},
		})
	})
	collector.OnHTML("html", func(html *colly.HTMLElement) {
		record := html.Response.Ctx.GetAny("page").(*page)
		record.Title = html.DOM.Find("title").First().Text()
		record.Links = readLinks(html, follows)
		for _, link := range record.Links {
			visit(link.URL)
		}
	})
	collector.OnScraped(func(r *colly.Response) {
		writing.Lock()
		defer writing.Unlock()
		check(encoder.Encode(r.Ctx.GetAny("page")))
	})
	collector.OnError(func(r *colly.Response, err error) { log.Println(r.Request.URL, err) })

	for _, seed := range job.Seeds {
		visit(seed)
	}
	collector.Wait()
	check(output.Flush())
	check(file.Close())
}
